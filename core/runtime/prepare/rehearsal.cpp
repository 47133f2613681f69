// Makes a node's operands, and samples its kernel as a real run would meet it.
#include "core/runtime/prepare/rehearsal.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/ops/op.hpp"
#include "core/raster/algebra.hpp"
#include "core/runtime/plan/raster_view.hpp"
#include "core/runtime/prepare/hint_operands.hpp"
#include "core/schedule/assignment.hpp"

namespace tenon::core {

Regions hint_regions(const Node& node) {
  HintOperands hints(node);
  Broadcaster broadcaster;
  RuleContext context(node, hints.inputs, hints.outputs, Phase::plan, broadcaster);
  Regions regions = node.op->regions(context, 0);
  canonicalise(regions);
  return regions;
}

Rehearsal::Rehearsal(const Node& node)
    : device_(node.assignment->device()), input_count_(node.inputs.size()) {
  for (const Values* operands : {&node.inputs, &node.outputs}) {
    for (const ValuePtr& value : *operands) pointers_.push_back(value ? add(*value) : nullptr);
  }
  if (node.assignment->way != Assignment::Way::raster) return;
  regions_ = hint_regions(node);
  pointers_.resize(input_count_ + 1);
}

const tenon_tensor* Rehearsal::add(const Value& value) {
  Operand& operand = operands_.emplace_back();
  operand.dims = to_dims(value.hint.shape);
  operand.is_constant = value.constant() != nullptr;
  Memory& memory = operand.memory =
      Memory(checked_byte_size(value.dtype(), operand.dims, value.format));
  std::memset(memory.data(), 0, memory.size());
  if (value.constant() && value.format == TENON_FORMAT_PLAIN && value.facts.is_small()) {
    std::copy_n(value.constant()->data(), value.constant()->byte_size(), memory.data());
  }
  if (value.device != nullptr) memory = upload(*value.device, memory.data(), memory.size());
  operand.tensor = {.struct_size = sizeof operand.tensor,
                    .memory = memory.data(),
                    .dtype = value.dtype(),
                    .format = value.format,
                    .rank = static_cast<int32_t>(operand.dims.size()),
                    .dims = operand.dims.data(),
                    .on_device = const_cast<Device*>(value.device)};
  return &operand.tensor;
}

Rehearsal::Trial Rehearsal::resize(std::unique_ptr<Kernel> kernel) {
  tenon_resize_context context{.input_count = input_count_,
                               .inputs = pointers_.data(),
                               .output_count = pointers_.size() - input_count_,
                               .outputs = pointers_.data() + input_count_};
  const RasterView raster(regions_, TENON_RASTER_GENERAL, false);
  if (!regions_.empty()) context.raster = raster.get();
  Kernel::State state = kernel->resize(context);
  return {std::move(kernel), std::move(state), context.scratch_size};
}

double Rehearsal::time(const Trial& trial, int samples) {
  const Kernel& kernel = *trial.kernel;
  const Kernel::State& state = trial.state;
  const Memory scratch(trial.scratch_size, device_);
  tenon_run_context run{.input_count = input_count_,
                        .inputs = pointers_.data(),
                        .output_count = pointers_.size() - input_count_,
                        .outputs = pointers_.data() + input_count_,
                        .scratch = scratch.data()};
  if (device_ != nullptr) return time_on_device(kernel, state, run, samples);
  double least = 1e30;
  for (int sample = 0; sample < samples; ++sample) {
    least = std::min(least, sample_host(kernel, state, run));
  }
  return least;
}

/// In a real run the weights have left the core's own cache, and the inputs were just written.
double Rehearsal::sample_host(const Kernel& kernel, const Kernel::State& state,
                              tenon_run_context& context) {
  flush_.reserve(size_t{4} << 20);
  std::memset(flush_.data(), 0, flush_.size());
  for (Operand& operand : operands_) {
    if (!operand.is_constant) std::memset(operand.memory.data(), 0, operand.memory.size());
  }
  const auto start = std::chrono::steady_clock::now();
  kernel.run(state, context);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// In a real run launches follow one another closely, and the gaps between them count too. Where
/// the device records, what the host spends on enqueueing does not.
double Rehearsal::time_on_device(const Kernel& kernel, const Kernel::State& state,
                                 tenon_run_context& context, int samples) {
  const int repeats = device_->can_record() ? 8 : 4;
  Queue& queue = queues_.of(*device_);
  const auto perform = [&] {
    context.queue = queue.use();
    for (int i = 0; i < repeats; ++i) kernel.run(state, context);
  };
  Recording recording;
  if (device_->can_record()) {
    perform();
    if (queue.record(recording, perform)) queue.replay(recording);
  }
  double least = 1e30;
  for (int sample = 0; sample < samples; ++sample) {
    queue.start_timer();
    recording ? queue.replay(recording) : perform();
    least = std::min(least, queue.stop_timer() / repeats);
  }
  return least;
}

}  // namespace tenon::core
