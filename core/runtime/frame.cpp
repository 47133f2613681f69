// The executor: finds each stage's plan, gives it addresses, and walks its tasks.
#include "core/runtime/frame.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <bit>
#include <chrono>
#include <unordered_map>

#include "core/ops/infer.hpp"
#include "core/ops/op.hpp"
#include "core/registry/plugin.hpp"
#include "core/runtime/fence.hpp"
#include "core/runtime/host_steps.hpp"

namespace tenon::core {
namespace {

void notify(const std::function<bool(const TaskEvent&)>& observer, const TaskEvent& event) {
  if (observer && !observer(event)) fail(TENON_ERROR_CANCELLED, "a callback stopped the run");
}

void stop_if_cancelled(Run& run) {
  if (run.is_cancelled.load(std::memory_order_relaxed) && run.is_cancelled.exchange(false)) {
    fail(TENON_ERROR_CANCELLED, "the run was cancelled");
  }
}

void transfer(const tenon_tensor& from, const tenon_tensor& to, Queue& queue) {
  const size_t bytes = checked_byte_size(from.dtype, sdk::Tensor(from).dims(), from.format);
  if (to.on_device != nullptr) {
    queue.upload(sdk::Tensor(from).bytes(), to.memory, to.offset, bytes);
  } else {
    queue.download(from.memory, from.offset, sdk::Tensor(to).bytes(), bytes);
  }
}

/// `queue` is null on the host.
void perform(const Task& task, tenon_run_context& context, Queue* queue) {
  if (!task.step->kernel) return transfer(*context.inputs[0], *context.outputs[0], *queue);
  if (queue != nullptr) context.queue = queue->use();
  task.step->kernel->run(task.state, context);
}

double time(const Task& task, tenon_run_context& context, Queue* queue) {
  const auto start = std::chrono::steady_clock::now();
  if (queue != nullptr) queue->start_timer();
  perform(task, context, queue);
  if (queue != nullptr) return queue->stop_timer();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Odd multipliers keep the three apart; the kernel's generator does the real mixing.
uint64_t next_seed(Run& run, const Step& step) {
  const Attribute* own = step.node.attributes.find("seed");
  const uint64_t start = own != nullptr && own->reals.size() == 1
                             ? std::bit_cast<uint64_t>(own->reals[0])
                             : run.seed + step.number * 0x9E3779B97F4A7C15;
  return start + run.draws++ * 0xD1B54A32D192ED03;
}

}  // namespace

Frame::Frame(const Program& program)
    : program_(&program),
      slots_(program.slots.size()),
      cells_(program.slots.size() + program.outputs.size()),
      outputs_(program.outputs.size()),
      destinations_(program.outputs.size()),
      input_addresses_(program.inputs.size()),
      latest_(program.steps.size()),
      spares_(program.states.size()) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const SlotInfo& info = program.slots[i];
    if (info.storage) slots_[i] = {info.storage->data(), to_dims(info.value->facts.shape)};
    if (info.value->facts.container != Container::tensor) {
      collection_slots_.push_back(static_cast<Slot>(i));
    }
  }
}

void Frame::drop_collections() {
  for (const Slot index : collection_slots_) slot(index).collection = nullptr;
  for (Binding& output : outputs_) output.collection = nullptr;
  for (const auto& [step, body] : bodies_) {
    if (body) body->drop_collections();
  }
}

Frame& Frame::body(const Step& step) {
  std::unique_ptr<Frame>& frame = bodies_[&step];
  if (!frame) frame = std::make_unique<Frame>(*step.body);
  return *frame;
}

void Frame::run(Run& run) {
  stop_if_cancelled(run);
  spare_inputs();
  try {
    for (size_t position = 0; position < program_->steps.size();) {
      culprit_ = nullptr;
      if (const Step& step = program_->steps[position]; step.kind == Step::Kind::host) {
        culprit_ = &step;
        step.run_on_host({this, &step, &run});
        ++position;
        continue;
      }
      const Stage& stage = find_stage(position);
      enter(stage);
      run_stage(position, run);
      run.queues.await_copies(nullptr);
      position = stage.next_step;
    }
  } catch (const Error& error) {
    if (culprit_ == nullptr || culprit_->node.op == nullptr) throw;
    blame(culprit_->node.describe(), error);
  }
  collect_outputs();
}

/// An output of the latest run that is now an input must survive this one.
void Frame::spare_inputs() {
  std::ranges::transform(program_->inputs, input_addresses_.begin(),
                         [&](Slot input) { return slot(input).data; });
  std::ranges::sort(input_addresses_);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Cell* cell = outputs_[i].owner;
    if (cell == nullptr) continue;
    const auto nearest = std::ranges::lower_bound(input_addresses_, cell->memory.data());
    if (nearest == input_addresses_.end()) continue;
    const Device* device = program_->slot(program_->outputs[i]).value->device;
    if (device ? device->is_inside(*nearest, cell->memory) : cell->memory.contains(*nearest)) {
      std::swap(cell->memory, cell->spare);
    }
  }
}

const Stage& Frame::find_stage(size_t start) {
  std::shared_ptr<const Stage>& latest = latest_[start];
  if (latest && latest->fits(slots_)) return *latest;
  latest = program_->plans.find(start, slots_);
  if (!latest && is_restless_) {
    latest = revisers_[start].plan(*program_, start, slots_);
  } else if (!latest) {
    latest = plan_stage(*program_, start, slots_);
    program_->plans.add(start, latest);
  }
  if (latest->next_step == start) {
    latest = nullptr;
    fail(TENON_ERROR_INTERNAL, "no plan gets past {}", program_->steps[start].node.describe());
  }
  return *latest;
}

void Frame::enter(const Stage& stage) {
  if (tensors_.size() < stage.most_operands) {
    pointers_.resize(stage.most_operands);
    tensors_.resize(stage.most_operands);
  }
  bases_.assign(stage.base_count, {nullptr});
  owners_.assign(stage.base_count, nullptr);
  for (size_t space = 0; space < most_spaces; ++space) {
    const Device* device = stage.devices[space];
    if (space == 0 || device != nullptr) arenas_[space].reserve(stage.arena_sizes[space], device);
    bases_[first_arena_base + space] = {arenas_[space].data()};
  }
  if (stage.outline) bind(*stage.outline);
  bind(stage);
}

void Frame::bind(const Stage& stage) {
  for (const Stage::Import& entry : stage.imports) {
    bases_[entry.base] = {slot(entry.slot).data, slot(entry.slot).offset};
    owners_[entry.base] = slot(entry.slot).owner;
  }
  for (const Stage::Export& entry : stage.exports) {
    bases_[entry.base] = place(entry);
    owners_[entry.base] = &cell(entry.slot);
  }
  for (const CacheWrite& write : stage.cache_writes) {
    Spare& spare = spares_[write.state];
    const Device* device = program_->slot(program_->states[write.state].input).value->device;
    if (write.moves || write.spare_bytes != 0) spare.memory.reserve(write.spare_bytes, device);
    spare.write = &write;
    bases_[write.spare] = {spare.memory.data()};
  }
  for (const Stage::Result& result : stage.results) publish(result);
}

Address Frame::place(const Stage::Export& entry) {
  if (entry.output) {
    const Destination& buffer = destinations_[*entry.output];
    if (buffer.memory != nullptr && entry.bytes <= buffer.size)
      return {buffer.memory, buffer.offset};
  }
  Memory& memory = cell(entry.slot).memory;
  memory.reserve(entry.bytes, entry.device);
  return {memory.data()};
}

tenon_tensor Frame::locate(const PlannedTensor& planned) const {
  tenon_tensor tensor = planned.tensor;
  if (planned.base == fixed_base) return tensor;
  tensor.memory = const_cast<std::byte*>(bases_[planned.base].memory);
  tensor.offset += bases_[planned.base].offset;
  return tensor;
}

/// Binds a slot to where the stage is about to put it.
void Frame::publish(const Stage::Result& result) {
  const tenon_tensor tensor = locate(result.planned);
  Binding& binding = slot(result.slot);
  binding.dims.assign(tensor.dims, tensor.dims + tensor.rank);
  binding.offset = tensor.on_device != nullptr ? tensor.offset : 0;
  binding.data = static_cast<const std::byte*>(tensor.memory) + (tensor.offset - binding.offset);
  binding.owner = owners_[result.planned.base];
}

/// Observers must see each task, so nothing is replayed for them.
void Frame::run_stage(size_t start, Run& run) {
  const std::shared_ptr<const Stage>& plan = latest_[start];
  const std::shared_ptr<const Stage>& lasting = plan->outline ? plan->outline : plan;
  const Stage& stage = *lasting;
  patch_ = plan.get();
  unrun_patch_ = plan->outline ? plan->tasks : std::span<const Task>();
  size_t next = 0;
  if (!run.before && !run.after) {
    for (Passage& passage : passages_.of(start, lasting)) {
      run_tasks(stage, next, passage.first(), run);
      stop_if_cancelled(run);
      run.queues.await_copies(&passage.device());
      const auto perform = [&] {
        for (size_t i = passage.first(); i < passage.end(); ++i)
          run_task(stage, stage.tasks[i], run);
      };
      const bool is_done = passage.replay(run.queues.of(passage.device()), bases_, perform);
      next = is_done ? passage.end() : passage.first();
    }
  }
  run_tasks(stage, next, stage.tasks.size(), run);
}

/// With the patch's tasks that come before each, and before `end`.
void Frame::run_tasks(const Stage& stage, size_t first, size_t end, Run& run) {
  for (size_t i = first; i < end; ++i) {
    fill_gap(i, run);
    culprit_ = stage.tasks[i].step;
    stop_if_cancelled(run);
    run_task(stage, stage.tasks[i], run);
  }
  fill_gap(end, run);
  culprit_ = nullptr;
}

void Frame::fill_gap(size_t outline_tasks, Run& run) {
  while (!unrun_patch_.empty() && unrun_patch_.front().outline_tasks <= outline_tasks) {
    culprit_ = unrun_patch_.front().step;
    stop_if_cancelled(run);
    run_task(*patch_, unrun_patch_.front(), run);
    unrun_patch_ = unrun_patch_.subspan(1);
  }
}

void Frame::run_task(const Stage& stage, const Task& task, Run& run) {
  const PlannedTensor* operands = &stage.operands[task.first_operand];
  for (size_t i = 0; i < task.input_count + task.output_count; ++i) {
    tensors_[i] = locate(operands[i]);
    pointers_[i] = operands[i].is_present() ? &tensors_[i] : nullptr;
  }
  const size_t handle_offset = task.device != nullptr ? task.scratch_offset : 0;
  std::byte* scratch =
      arenas_[space_of(task.device)].data() + (task.scratch_offset - handle_offset);
  tenon_run_context context{.input_count = task.input_count,
                            .inputs = pointers_.data(),
                            .output_count = task.output_count,
                            .outputs = pointers_.data() + task.input_count,
                            .scratch = scratch,
                            .shrink_output = shrink_output,
                            .seed = task.step->node.op->random ? next_seed(run, *task.step) : 0,
                            .host_data = this,
                            .scratch_offset = handle_offset};
  [[maybe_unused]] const Fence fence(arenas_[0], context, task.scratch_size);
  task_ = &task;
  has_overgrown_ = false;
  run.queues.await_copies(task.device);
  Queue* queue = task.device != nullptr ? &run.queues.of(*task.device) : nullptr;
  if (run.before || run.after) {
    notify(run.before, {&task, &context, 0});
    notify(run.after, {&task, &context, time(task, context, queue)});
  } else {
    perform(task, context, queue);
  }
  if (task.saves) spares_[*task.saves].has_saved = true;
  if (!has_overgrown_) return;
  fail(TENON_ERROR_PLUGIN, "its kernel made more than its shape rule allowed ({})",
       task.step->kernel->creator().backend->describe());
}

/// The task is the last of its stage, so nothing planned depends on the old shape.
void Frame::shrink_output(const tenon_run_context* context, size_t output, const int64_t* dims) {
  Frame& frame = *static_cast<Frame*>(context->host_data);
  if (output >= context->output_count || context->outputs[output] == nullptr) return;
  const Step& step = *frame.task_->step;
  tenon_tensor& tensor = frame.tensors_[context->input_count + output];
  const auto is_within = [](int64_t real, int64_t bound) { return real >= 0 && real <= bound; };
  if (!step.node.op->data_dependent ||
      !std::equal(dims, dims + tensor.rank, tensor.dims, is_within)) {
    frame.has_overgrown_ = true;
    return;
  }
  Dims& real = frame.slot(step.outputs[output]).dims;
  if (std::ssize(real) != tensor.rank) return;  // nothing reads this output
  std::copy_n(dims, tensor.rank, real.begin());
  tensor.dims = real.data();
}

/// On the host, an output that lies in an input, a constant or another's destination is copied, so
/// that it outlives them.
void Frame::collect_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& value = *program_->slot(program_->outputs[i]).value;
    Binding& output = outputs_[i] = slot(program_->outputs[i]);
    if (output.is_owned() || destinations_[i].holds(output) || value.device != nullptr ||
        value.facts.container != Container::tensor) {
      continue;
    }
    keep_copy(output, value.dtype(), cells_[slots_.size() + i]);
  }
  for (const Binding& output : outputs_) {
    if (output.owner != nullptr) output.owner->output_count = 0;
  }
  for (const Binding& output : outputs_) {
    if (output.owner != nullptr) ++output.owner->output_count;
  }
}

std::vector<std::optional<Dims>> Frame::foresee(std::vector<StepNote>* notes) const {
  const std::shared_ptr<const Stage> stage = plan_stage(*program_, 0, slots_, notes);
  std::unordered_map<Slot, Dims> known;
  for (const Slot input : program_->inputs) known[input] = slots_[static_cast<size_t>(input)].dims;
  for (const auto& [index, planned] : stage->results) {
    known[index].assign(planned.tensor.dims, planned.tensor.dims + planned.tensor.rank);
  }
  std::vector<std::optional<Dims>> shapes(program_->outputs.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto found = known.find(program_->outputs[i]);
    if (found != known.end()) shapes[i] = found->second;
  }
  return shapes;
}

}  // namespace tenon::core
