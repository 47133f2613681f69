// Flattens a graph into steps, prepares their kernels, and frees the weights that those have
// packed.
#include "core/runtime/prepare/program.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "core/environment/device.hpp"
#include "core/graph/own_format.hpp"
#include "core/ops/infer.hpp"
#include "core/raster/algebra.hpp"
#include "core/raster/formats.hpp"
#include "core/registry/plugin.hpp"
#include "core/runtime/host_steps.hpp"
#include "core/runtime/prepare/cache_steps.hpp"
#include "core/runtime/prepare/tuner.hpp"
#include "core/schedule/declines.hpp"

namespace tenon::core {
namespace {

bool is_packed(const Node& node, size_t input) {
  return node.assignment->way == Assignment::Way::kernel && !is_shaping_input(node, input) &&
         (node.assignment->best().input_flags[input] & TENON_INPUT_PACKED) != 0;
}

/// Kernels own their packed weights, which are taken to be as large as the originals.
size_t packed_bytes(const Node& node) {
  size_t bytes = 0;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValuePtr& input = node.inputs[i];
    if (!input || !input->constant() || !is_packed(node, i) || input->device != nullptr) continue;
    bytes += input->constant()->byte_size();
  }
  return bytes;
}

/// A flat tensor that holds a plain one's elements in another format.
TensorPtr in_format(const Tensor& plain, Format format) {
  const size_t element_size = sdk::byte_size(plain.dtype());
  const size_t bytes = checked_byte_size(plain.dtype(), plain.dims(), format);
  const auto stored = Tensor::allocate(plain.dtype(), {static_cast<int64_t>(bytes / element_size)});
  if (bytes == 0) return stored;
  std::memset(stored->data(), 0, bytes);
  const Region whole = contiguous_region(0, static_cast<int64_t>(plain.count()));
  const Regions regions =
      to_stored(whole, {plain.dims()}, {plain.dims(), format}).value_or(Regions());
  for (const Region& region : regions)
    copy_region(region, element_size, plain.data(), stored->data());
  return stored;
}

/// The same for a backend's own format.
TensorPtr in_own_format(const TensorPtr& constant, const OwnFormat& format) {
  const TensorPtr plain = Tensor::aligned(constant);
  const size_t bytes = format.byte_size(plain->dtype(), plain->dims());
  const auto stored = Tensor::allocate(TENON_UINT8, {static_cast<int64_t>(bytes)});
  tenon_tensor packed = plain->view();
  packed.memory = stored->data();
  packed.format = format.number();
  format.convert(plain->view(), packed);
  return stored;
}

/// Reads a mapped weight in now, so that no run waits for the rows of a table that it is first to
/// need, and memory does not creep up with use.
void touch_pages(const Tensor& tensor) {
  constexpr size_t smallest_page = 4096;
  const volatile std::byte* bytes = tensor.data();
  for (size_t i = 0, size = tensor.byte_size(); i < size; i += smallest_page) {
    [[maybe_unused]] const std::byte read = bytes[i];
  }
}

/// Knows which constants will be read in runs, and which only by kernels that are yet to be
/// prepared.
class Constants {
 public:
  Constants(const Graph& graph, bool is_owner) : is_owner_(is_owner) { survey(graph); }

  /// What a run reads; null if none does.
  TensorPtr storage(const ValuePtr& value) {
    Record& record = records_[value.get()];
    if (!record.is_read || record.storage) return record.storage;
    if (const OwnFormat* own = OwnFormat::find(value->format)) {
      return record.storage = in_own_format(value->constant(), *own);
    }
    if (value->format != TENON_FORMAT_PLAIN) {
      return record.storage = in_format(*value->constant(), value->format);
    }
    record.storage = Tensor::aligned(value->constant());
    if (!is_owner_) return record.storage;
    touch_pages(*record.storage);
    value->facts.constant = value->hint.constant = record.storage;
    return record.storage;
  }

  void release_packed(const Node& node) {
    for (size_t i = 0; i < node.inputs.size() && is_owner_; ++i) {
      const ValuePtr& input = node.inputs[i];
      if (!input || !input->constant() || !is_packed(node, i)) continue;
      Record& record = records_[input.get()];
      if (--record.packers != 0 || record.is_read || input->facts.is_small()) continue;
      input->constant()->release_pages();
      input->facts.constant = input->hint.constant = nullptr;
    }
  }

 private:
  struct Record {
    size_t packers = 0;
    bool is_read = false;
    TensorPtr storage;
  };

  void survey(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (!node.inputs[i] || !node.inputs[i]->constant()) continue;
        Record& record = records_[node.inputs[i].get()];
        record.packers += is_packed(node, i) ? 1 : 0;
        record.is_read = record.is_read || !is_packed(node, i);
      }
      check_memory(packed_bytes_ += packed_bytes(node));
      if (!node.op->run_by_core) continue;
      for (const Graph& body : node.bodies) survey(body);
    }
    for (const ValuePtr& output : graph.outputs) records_[output.get()].is_read = true;
  }

  bool is_owner_;
  size_t packed_bytes_ = 0;  // judged before anything is packed
  std::unordered_map<const Value*, Record> records_;
};

/// What a program and those of its loops share while they are built.
struct Preparation {
  Host* host;
  Tuner tuner;
  Constants constants;
  bool is_lasting;
  Declines* declines;
  size_t step_count = 0;
};

class Assembler {
 public:
  Assembler(Preparation& shared, int32_t depth) : shared_(&shared), depth_(depth) {}

  std::unique_ptr<Program> assemble(Graph& graph, size_t state_count = 0) {
    for (const ValuePtr& input : graph.inputs) program_->inputs.push_back(define(input));
    add_nodes(graph);
    for (const ValuePtr& output :
         std::span(graph.outputs).first(graph.outputs.size() - state_count)) {
      add_output(slot_of(output));
    }
    if (state_count != 0) add_states(graph, state_count);
    return std::move(program_);
  }

 private:
  SlotInfo& info(Slot slot) { return program_->slots[static_cast<size_t>(slot)]; }

  void add_output(Slot slot) {
    if (!info(slot).output) info(slot).output = program_->outputs.size();
    program_->outputs.push_back(slot);
    info(slot).last_read = info(slot).last_use = SIZE_MAX;
  }

  void add_states(const Graph& graph, size_t count) {
    std::unordered_map<ValuePtr, size_t> times_given;
    for (const ValuePtr& output : graph.outputs) ++times_given[output];
    CacheSteps caches(*program_);
    for (size_t back = count; back > 0; --back) {
      const size_t input = graph.inputs.size() - back;
      const ValuePtr& present = graph.outputs[graph.outputs.size() - back];
      const Slot slot = slot_of(present);
      program_->states.push_back({program_->inputs[input], program_->outputs.size()});
      const bool is_past_given = times_given.contains(graph.inputs[input]);
      if (is_past_given || !caches.make_cache(slot, times_given.at(present) != 1)) add_output(slot);
    }
  }

  Slot new_slot(const ValuePtr& value) {
    program_->slots.push_back({value});
    return static_cast<Slot>(program_->slots.size() - 1);
  }

  /// A body's input that is known to be constant is read as that constant, not from its slot.
  Slot define(const ValuePtr& value) {
    if (!value) return no_slot;
    const Slot slot = new_slot(value);
    if (!value->constant()) slots_[value.get()] = slot;
    return slot;
  }

  Slot slot_of(const ValuePtr& value) {
    if (!value) return no_slot;
    if (const auto found = slots_.find(value.get()); found != slots_.end()) return found->second;
    if (!value->constant()) {
      fail(TENON_ERROR_INTERNAL, "the value \"{}\" is read but never made", value->name);
    }
    const Slot slot = slots_[value.get()] = new_slot(value);
    info(slot).is_constant = true;
    const TensorPtr storage = shared_->constants.storage(value);
    if (storage && value->device != nullptr) {
      info(slot).on_device =
          std::make_shared<Memory>(upload(*value->device, storage->data(), storage->byte_size()));
      storage->release_pages();
    } else {
      info(slot).storage = storage;
    }
    return slot;
  }

  /// Returns the step's position.
  size_t append(Step step, const Values& inputs) {
    const size_t position = program_->steps.size();
    for (const ValuePtr& input : inputs) {
      const Slot slot = step.inputs.emplace_back(slot_of(input));
      if (slot == no_slot) continue;
      info(slot).last_use = position;
      if (step.kind != Step::Kind::shape) info(slot).last_read = position;
    }
    step.depth = depth_;
    if (step.node.op != nullptr) step.number = shared_->step_count++;
    program_->steps.push_back(std::move(step));
    return position;
  }

  void add_nodes(Graph& graph) {
    for (Node& node : graph.nodes) {
      const std::string culprit = node.describe();
      try {
        node.is("If") ? add_if(std::move(node)) : add_node(std::move(node));
      } catch (const Error& error) {
        blame(culprit, error);
      }
    }
  }

  static Step::Kind kind_of(const Node& node) {
    if (node.op->reads_only_shapes) return Step::Kind::shape;
    if (node.op->run_by_core) return Step::Kind::host;
    if (node.assignment->way == Assignment::Way::transfer) return Step::Kind::transfer;
    return node.assignment->way == Assignment::Way::raster ? Step::Kind::raster
                                                           : Step::Kind::kernel;
  }

  void add_node(Node node) {
    const Values inputs = node.inputs;
    Step& step = program_->steps[append({kind_of(node), std::move(node)}, inputs)];
    for (const ValuePtr& output : step.node.outputs) step.outputs.push_back(define(output));
    if (step.kind == Step::Kind::host) {
      step.run_on_host = find_host_step(step.node.op->name);
      for (Graph& body : step.node.bodies)
        step.body = Assembler(*shared_, depth_ + 1).assemble(body);
    } else if (step.node.assignment->has_kernel()) {
      step.packed = Charge(packed_bytes(step.node));
      step.kernel = prepare_kernel(step.node);
      shared_->constants.release_packed(step.node);
    }
  }

  /// Null if it is declined. The other nodes are still prepared, so that one pass finds them all.
  std::unique_ptr<Kernel> prepare_kernel(const Node& node) {
    const std::optional<std::string> candidate = shared_->tuner.choose(node);
    try {
      return std::make_unique<Kernel>(
          node, *shared_->host, candidate ? candidate->c_str() : nullptr, shared_->is_lasting);
    } catch (const Declined& reason) {
      if (shared_->declines == nullptr) throw;
      shared_->declines->add(node, reason.what());
      shared_->host->log(
          TENON_LOG_WARNING,
          fmt::format("{}: the backend \"{}\" cannot prepare it: {}", node.describe(),
                      node.assignment->backend_name(), reason.what()));
      return nullptr;
    }
  }

  void add_if(Node node) {
    std::vector<Graph> branches = std::move(node.bodies);
    const Values inputs = node.inputs;
    std::vector<Slot> results;
    for (const ValuePtr& output : node.outputs) results.push_back(define(output));

    const size_t test = append({Step::Kind::branch, std::move(node)}, {inputs[0]});
    add_branch(branches[0], inputs, results);
    const size_t skip = append({Step::Kind::jump}, {});
    program_->steps[test].target = program_->steps.size();
    add_branch(branches[1], inputs, results);
    program_->steps[skip].target = program_->steps.size();
  }

  void add_branch(Graph& branch, const Values& if_inputs, const std::vector<Slot>& results) {
    ++depth_;
    for (size_t i = 0; i < branch.inputs.size(); ++i) {
      if (branch.inputs[i]->constant()) continue;
      const Slot outer = slot_of(if_inputs[i + 1]);
      slots_[branch.inputs[i].get()] = outer;
    }
    add_nodes(branch);
    for (size_t i = 0; i < results.size(); ++i) {
      Step join{.kind = Step::Kind::join, .outputs = {results[i]}};
      if (branch.outputs[i]->facts.container != Container::tensor) {
        join.kind = Step::Kind::host;
        join.run_on_host = pass_collection;
      }
      append(std::move(join), {branch.outputs[i]});
    }
    --depth_;
  }

  Preparation* shared_;
  int32_t depth_;
  std::unique_ptr<Program> program_ = std::make_unique<Program>();
  std::unordered_map<const Value*, Slot> slots_;
};

void list_steps(const Program& program, std::vector<const Step*>& steps) {
  for (const Step& step : program.steps) {
    if (step.node.op != nullptr) steps.push_back(&step);
    if (step.body) list_steps(*step.body, steps);
  }
}

}  // namespace

const char* Step::op_name() const {
  return kind == Kind::raster ? "Raster" : node.op->name.c_str();
}

const char* Step::backend_name() const {
  if (kind == Kind::transfer) return device()->backend().name.c_str();
  return kernel ? kernel->creator().backend->name.c_str() : "core";
}

const Device* Step::device() const {
  if (kind != Kind::transfer) return node.assignment->device();
  return node.inputs[0]->device != nullptr ? node.inputs[0]->device : node.outputs[0]->device;
}

std::unique_ptr<Program> prepare(Graph graph, Host& host, PrepareOptions options) {
  Preparation shared{&host, Tuner(graph, host, options.tune, std::move(options.progress)),
                     Constants(graph, options.is_lasting), options.is_lasting, options.declines};
  return Assembler(shared, 0).assemble(graph, options.state_count);
}

std::vector<const Step*> list_steps(const Program& program) {
  std::vector<const Step*> steps;
  list_steps(program, steps);
  return steps;
}

}  // namespace tenon::core
