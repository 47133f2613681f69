// Copies a call's operands into guarded blocks, poisons what is to be written, and inspects it all.
#include "cli/check/layer/guarded_run.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <exception>
#include <optional>

#include "cli/check/layer/layout.hpp"

namespace tenon::cli {
namespace {

/// NaN in every float type, so that whatever is computed from it shows.
constexpr std::byte poison{0xFF};
constexpr std::byte second_poison{0x7B};
/// Unlike the inputs' margins, so that a copy that runs too far shows.
constexpr std::byte output_guard{0xA5};
constexpr size_t scratch_alignment = 64;

/// An input or output as the kernel is to see it.
struct Copy {
  tenon_tensor tensor{};
  std::vector<int64_t> dims;  // an output's, once it has shrunk
  Bytes bytes;                // its footprint: an input's before the call, an output's after
  const GuardedBlock* block = nullptr;  // null if it has no elements for the kernel to read
};

/// One call of the kernel.
class GuardedCall {
 public:
  GuardedCall(const tenon_run_context& context, const Space& space, const CallTerms& terms,
              Placement placement, std::byte filler)
      : host_(&context),
        space_(space),
        terms_(&terms),
        placement_(placement),
        inputs_(context.input_count),
        outputs_(context.output_count) {
    if (placement == Placement::in_place) shared_input_ = find_shared_input();
    for (size_t i = 0; i < inputs_.size(); ++i) pointers_.push_back(copy_input(i));
    for (size_t i = 0; i < outputs_.size(); ++i) pointers_.push_back(copy_output(i, filler));
    const size_t padding = -terms.scratch_size % scratch_alignment;
    scratch_ = &blocks_.emplace_back(space, "its scratch", Bytes(terms.scratch_size, poison),
                                     back_margin() + padding, output_guard);
  }

  bool is_in_place() const { return shared_input_.has_value(); }
  const std::vector<Copy>& outputs() const { return outputs_; }

  /// A kernel that refuses its input must have kept within its buffers too.
  void run(const KernelCall& call) {
    std::exception_ptr refusal;
    try {
      call(context());
      space_.finish();
    } catch (const Error&) {
      refusal = std::current_exception();
    }
    inspect();
    if (refusal) std::rethrow_exception(refusal);
  }

 private:
  size_t back_margin() const {
    return placement_ == Placement::flush && space_.is_host() ? 0 : GuardedBlock::margin;
  }

  /// A packed weight has no memory, and a device's shaping input is not on the device.
  bool has_elements(const tenon_tensor* input) const {
    return input != nullptr && input->memory != nullptr &&
           space_.is_host() == (input->on_device == nullptr);
  }

  std::optional<size_t> find_shared_input() const {
    const tenon_tensor* output = host_->outputs[0];
    for (size_t i = 0; i < terms_->input_flags.size() && output != nullptr; ++i) {
      const tenon_tensor* input = host_->inputs[i];
      if ((terms_->input_flags[i] & TENON_INPUT_IN_PLACE) != 0 && has_elements(input) &&
          input->strides == nullptr && terms_->strides[i].empty() &&
          input->format == output->format && element_size(*input) == element_size(*output) &&
          std::ranges::equal(Tensor(*input).dims(), Tensor(*output).dims())) {
        return i;
      }
    }
    return std::nullopt;
  }

  Bytes fetch(const tenon_tensor& tensor) const {
    const Footprint footprint(tensor);
    return space_.read(tensor.memory, tensor.offset - footprint.before, footprint.size);
  }

  static const tenon_tensor* settle(Copy& copy, const GuardedBlock& block) {
    copy.block = &block;
    copy.tensor.memory = block.memory();
    copy.tensor.offset = GuardedBlock::margin + Footprint(copy.tensor).before;
    return &copy.tensor;
  }

  const tenon_tensor* copy_input(size_t i) {
    if (!has_elements(host_->inputs[i])) return host_->inputs[i];
    Copy& copy = inputs_[i];
    copy.tensor = *host_->inputs[i];
    copy.bytes = fetch(copy.tensor);
    if (!terms_->strides[i].empty()) {
      copy.tensor.strides = terms_->strides[i].data();
      copy.bytes = spread_out(copy.bytes, copy.tensor, poison);
    }
    return settle(copy, blocks_.emplace_back(space_, fmt::format("input {}", i), copy.bytes,
                                             back_margin(), poison));
  }

  const tenon_tensor* copy_output(size_t i, std::byte filler) {
    if (host_->outputs[i] == nullptr) return nullptr;
    Copy& copy = outputs_[i];
    copy.tensor = *host_->outputs[i];
    if (i == 0 && shared_input_) return settle(copy, *inputs_[*shared_input_].block);
    const Bytes start =
        terms_->writes_part ? fetch(copy.tensor) : Bytes(Footprint(copy.tensor).size, filler);
    return settle(copy, blocks_.emplace_back(space_, fmt::format("output {}", i), start,
                                             back_margin(), output_guard));
  }

  tenon_run_context context() {
    tenon_run_context context = *host_;
    context.inputs = pointers_.data();
    context.outputs = pointers_.data() + inputs_.size();
    context.scratch_offset = space_.is_host() ? 0 : GuardedBlock::margin;
    context.scratch = static_cast<std::byte*>(scratch_->memory()) +
                      (GuardedBlock::margin - context.scratch_offset);
    context.shrink_output = shrink_output;
    context.host_data = this;
    return context;
  }

  /// The host objects to dimensions that are out of bounds.
  static void shrink_output(const tenon_run_context* context, size_t output, const int64_t* dims) {
    auto& self = *static_cast<GuardedCall*>(context->host_data);
    self.host_->shrink_output(self.host_, output, dims);
    if (output >= self.outputs_.size()) return;
    Copy& copy = self.outputs_[output];
    std::vector<int64_t> real(dims, dims + copy.tensor.rank);
    for (size_t axis = 0; axis < real.size(); ++axis) {
      real[axis] = std::clamp<int64_t>(real[axis], 0, copy.tensor.dims[axis]);
    }
    copy.dims = std::move(real);
    copy.tensor.dims = copy.dims.data();
  }

  void inspect() {
    for (Copy& output : outputs_) {
      if (output.block == nullptr) continue;
      output.bytes = output.block->contents();
      output.bytes.resize(Footprint(output.tensor).size);
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Copy& input = inputs_[i];
      if (input.block == nullptr || i == shared_input_) continue;
      const Bytes now = input.block->contents();
      if (!now.empty() && std::memcmp(now.data(), input.bytes.data(), now.size()) != 0) {
        breach("it changed input {}", i);
      }
    }
    scratch_->contents();
  }

  const tenon_run_context* host_;
  Space space_;
  const CallTerms* terms_;
  Placement placement_;
  std::optional<size_t> shared_input_;
  std::deque<GuardedBlock> blocks_;
  std::vector<Copy> inputs_;
  std::vector<Copy> outputs_;
  std::vector<const tenon_tensor*> pointers_;
  const GuardedBlock* scratch_;
};

/// The positions in memory of the elements whose bytes are all `filler`.
std::vector<size_t> find_filled(const Copy& output, std::byte filler) {
  std::vector<size_t> found;
  // A format of the plugin's own may have gaps.
  if (output.bytes.empty() || own_formats().contains(output.tensor.format)) return found;
  const Bytes filled(element_size(output.tensor), filler);
  const std::byte* bytes = output.bytes.data();
  for (size_t at = 0, end = output.bytes.size(), size = filled.size(); at < end; at += size) {
    if (bytes[at] == filler && std::memcmp(bytes + at, filled.data(), size) == 0) {
      found.push_back(at / size);
    }
  }
  return found;
}

/// The poison may be a true result, but two different poisons cannot both be.
void check_written(const std::vector<Copy>& first, const std::vector<Copy>& second) {
  for (size_t i = 0; i < first.size(); ++i) {
    std::vector<size_t> unwritten;
    std::ranges::set_intersection(find_filled(first[i], poison),
                                  find_filled(second[i], second_poison),
                                  std::back_inserter(unwritten));
    if (unwritten.empty()) continue;
    breach("it left {} of the {} elements of output {} unwritten, the first at {}",
           unwritten.size(), first[i].bytes.size() / element_size(first[i].tensor), i,
           unwritten[0]);
  }
}

}  // namespace

bool run_guarded(const KernelCall& call, const tenon_run_context& context, const Space& space,
                 const CallTerms& terms, Placement placement) {
  // A call may shrink the context's outputs, so a second one needs them as they were.
  std::vector<tenon_tensor> bounds(context.output_count);
  std::vector<const tenon_tensor*> bound_pointers(context.output_count);
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (context.outputs[i] != nullptr) bound_pointers[i] = &(bounds[i] = *context.outputs[i]);
  }
  GuardedCall first(context, space, terms, placement, poison);
  first.run(call);

  const std::vector<Copy>& outputs = first.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].block == nullptr) continue;
    check_padding(outputs[i].bytes, outputs[i].tensor, terms.zero_points[i],
                  fmt::format("output {}", i));
  }
  const auto holds_poison = [](const Copy& output) { return !find_filled(output, poison).empty(); };
  if (!terms.writes_part && std::ranges::any_of(outputs, holds_poison)) {
    tenon_run_context again = context;
    again.outputs = bound_pointers.data();
    again.shrink_output = [](const tenon_run_context*, size_t, const int64_t*) {};
    GuardedCall second(again, space, terms, placement, second_poison);
    second.run(call);
    check_written(outputs, second.outputs());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    space.write(bounds[i].memory, bounds[i].offset, outputs[i].bytes);
  }
  return first.is_in_place();
}

}  // namespace tenon::cli
