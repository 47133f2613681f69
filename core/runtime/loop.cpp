// Runs a Loop: its body's frame again and again, with outputs fed back as inputs.
#include <algorithm>

#include "core/error.hpp"
#include "core/limits/limits.hpp"
#include "core/runtime/host_steps.hpp"

namespace tenon::core {
namespace {

constexpr size_t first_carried = 2;

/// The body must not take the memory for its own.
void lend(const Binding& from, Binding& to) {
  to = from;
  to.owner = nullptr;
}

class Loop {
 public:
  explicit Loop(const HostStep& call)
      : call_(call),
        body_(&call.frame->body(*call.step)),
        carried_(call.step->inputs.size() - first_carried - call.step->node.capture_count) {}

  void run() {
    const int64_t limit =
        call_.has_input(0) ? read_single(call_.input(0), TENON_INT64, "the trip count") : INT64_MAX;
    goes_on_ = !call_.has_input(1) || read_single(call_.input(1), TENON_BOOL, "the condition") != 0;
    body_->input(0).data = reinterpret_cast<const std::byte*>(&trip_);
    body_->input(1).data = reinterpret_cast<const std::byte*>(&goes_on_);
    for (size_t i = first_carried; i < call_.step->inputs.size(); ++i) {
      lend(call_.input(i), body_->input(i));
    }
    if (goes_on_ && limit > 0 && is_counted()) check_trips(static_cast<size_t>(limit));
    for (; trip_ < limit && goes_on_; ++trip_) take_trip();

    for (size_t i = 0; i < carried_; ++i) {
      Binding& output = call_.output(i) = body_->input(first_carried + i);
      const Facts& facts = call_.output_facts(i);
      if (facts.container == Container::tensor)
        keep_copy(output, facts.dtype, call_.output_cell(i));
    }
    if (trip_ == 0 && carried_ < call_.step->outputs.size()) give_empty_stacks();
  }

 private:
  /// Whether nothing but the trip count can end it, once it has begun.
  bool is_counted() const {
    if (!call_.has_input(1)) return true;
    const Program& body = *call_.step->body;
    for (size_t i = first_carried + carried_; i < body.inputs.size(); ++i) {
      // A captured value is the same on every trip.
      if (body.outputs[0] != body.inputs[i]) continue;
      return read_single(call_.input(i), TENON_BOOL, "the body's condition") != 0;
    }
    const TensorPtr& condition = body.slot(body.outputs[0]).storage;
    return body.outputs[0] == body.inputs[1] ||
           (condition && condition->count() == 1 && condition->integer(0) != 0);
  }

  void take_trip() {
    check_trips(++call_.run->trips);
    body_->run(*call_.run);
    if (call_.has_input(1)) {
      goes_on_ = read_single(body_->output(0), TENON_BOOL, "the body's condition") != 0;
    }
    for (size_t i = 0; i < carried_; ++i)
      lend(body_->output(i + 1), body_->input(first_carried + i));
    for (size_t i = carried_; i < call_.step->outputs.size(); ++i) stack(i);
  }

  /// Appends this trip's value to output `i`, whose memory doubles as needed.
  void stack(size_t i) {
    const Binding& item = body_->output(i + 1);
    Binding& output = call_.output(i);
    if (trip_ == 0) {
      check_rank(item.dims.size() + 1);
      output.dims.assign(1, 0);
      output.dims.insert(output.dims.end(), item.dims.begin(), item.dims.end());
    }
    if (!std::equal(item.dims.begin(), item.dims.end(), output.dims.begin() + 1,
                    output.dims.end())) {
      fail(TENON_ERROR_INVALID_INPUT, "output {} changes its shape to {} on trip {}", i,
           to_string(to_shape(item.dims)), trip_);
    }
    const size_t bytes = checked_byte_size(call_.output_facts(i).dtype, item.dims);
    const size_t filled = bytes * static_cast<size_t>(output.dims[0]++);
    Cell& cell = call_.output_cell(i);
    if (cell.memory.data() == nullptr || filled + bytes > cell.memory.size()) {
      Memory larger(2 * filled + bytes);
      std::copy_n(cell.memory.data(), filled, larger.data());
      cell.memory = std::move(larger);
    }
    std::copy_n(item.data, bytes, cell.memory.data() + filled);
    output.data = cell.memory.data();
    output.owner = &cell;
  }

  /// With no trips, a stack's other dimensions are those that a first trip would have given.
  void give_empty_stacks() {
    std::vector<std::optional<Dims>> foreseen(call_.step->outputs.size() + 1);
    try {
      foreseen = body_->foresee();
    } catch (const Error& error) {
      // A body that never runs need not fit its inputs.
      if (error.status() == TENON_ERROR_OUT_OF_MEMORY) throw;
    }
    for (size_t i = carried_; i < call_.step->outputs.size(); ++i) {
      const Facts& facts = call_.output_facts(i);
      Binding& output = call_.output(i);
      output.dims.assign(1, 0);
      if (const std::optional<Dims>& item = foreseen[i + 1]) {
        output.dims.insert(output.dims.end(), item->begin(), item->end());
      } else {
        for (size_t axis = 1; axis < facts.shape.size(); ++axis) {
          output.dims.push_back(facts.shape[axis].value_or(0));
        }
      }
      keep_copy(output, facts.dtype, call_.output_cell(i));
    }
  }

  HostStep call_;
  Frame* body_;
  size_t carried_;
  int64_t trip_ = 0;
  bool goes_on_ = true;
};

}  // namespace

void run_loop(const HostStep& call) {
  Loop(call).run();
}

}  // namespace tenon::core
