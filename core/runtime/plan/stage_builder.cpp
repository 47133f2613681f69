// Turns items into the stage's tensors and tasks.
#include "core/runtime/plan/stage_builder.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <bit>
#include <utility>

namespace tenon::core {

tenon_tensor describe(const Item& item) {
  if (item.dims == nullptr) return {};
  return {.struct_size = sizeof(tenon_tensor),
          .memory = const_cast<std::byte*>(item.known),
          .dtype = item.dtype,
          .format = item.format,
          .rank = static_cast<int32_t>(item.dims->size()),
          .dims = item.dims->data(),
          .strides = item.strides ? item.strides->data() : nullptr,
          .on_device = const_cast<Device*>(item.device)};
}

StageBuilder::StageBuilder(const Program& program, std::span<const Binding> slots,
                           std::vector<StepNote>* notes, const StageBuilder* outline)
    : program_(&program),
      slots_(slots),
      notes_(notes),
      outline_(outline),
      stage_(std::make_shared<Stage>()) {
  if (outline != nullptr) {
    stage_->outline = outline->stage_;
    stage_->base_count = outline->stage_->base_count;
    stage_->most_operands = outline->stage_->most_operands;
    stage_->devices = outline->stage_->devices;
  }
  // The cap keeps each stage of a large program from paying for all the others.
  const size_t likely_slots = std::min<size_t>(program.slots.size(), 512);
  states_.reserve(likely_slots);
  made_.reserve(likely_slots);
  operand_places_.reserve(likely_slots);
  stage_->operands.reserve(likely_slots);
  buffers_.reserve(likely_slots);
  buffers_.add_fixed(nullptr);  // where a default Place is: omitted operands and packed weights
}

/// Layers repeat a few shapes, so the latest lists are shared.
const Dims* StageBuilder::keep(const Shape& list) {
  constexpr ptrdiff_t remembered = 24;
  std::deque<Dims>& lists = stage_->lists;
  const auto last = lists.rbegin() + std::min(remembered, std::ssize(lists));
  const auto found = std::find_if(lists.rbegin(), last, [&](const Dims& kept) {
    return std::equal(list.begin(), list.end(), kept.begin(), kept.end());
  });
  return found != last ? &*found : &lists.emplace_back(to_dims(list));
}

SlotState& StageBuilder::state(Slot slot) {
  const auto [position, is_new] = states_.try_emplace(slot);
  if (is_new) load(slot, position->second);
  return position->second;
}

const SlotState* StageBuilder::find(Slot slot) const {
  const auto found = states_.find(slot);
  return found != states_.end() ? &found->second : nullptr;
}

const SlotState* StageBuilder::find_lent(Slot slot) const {
  const SlotState* drawn = outline_ != nullptr ? outline_->find(slot) : nullptr;
  return drawn != nullptr && !drawn->is_foreign ? drawn : nullptr;
}

void StageBuilder::load(Slot slot, SlotState& state) {
  const SlotInfo& info = program_->slot(slot);
  const Value& value = *info.value;
  state.item = {.dtype = value.dtype(), .format = value.format, .device = value.device};
  if (info.is_constant) {
    state.facts = value.facts;
    state.item.dims = keep(value.facts.shape);
    if (info.on_device) state.item.place = buffers_.add_fixed(info.on_device->data());
    if (!info.storage) return;
    state.item.place = buffers_.add_fixed(info.storage->data());
    if (value.format == TENON_FORMAT_PLAIN) state.facts.constant = info.storage;
    return;
  }
  if (const SlotState* lent = find_lent(slot)) {
    state = {.facts = lent->facts, .item = lent->item, .is_foreign = true};
    state.item.place = buffers_.borrow(outline_->buffers_, lent->item.place);
    return;
  }
  const Dims& dims = slots_[static_cast<size_t>(slot)].dims;
  state.facts = Facts::of(value.dtype(), to_shape(dims));
  state.import = stage_->imports.size();
  state.item.dims = keep(state.facts.shape);
  stage_->imports.push_back({slot, new_base(), dims});
  state.item.place = buffers_.add_import(stage_->imports.back().base);
}

SlotState& StageBuilder::define(Slot slot, Facts facts) {
  SlotState& state = states_[slot];
  state.item = {.dtype = facts.dtype,
                .format = program_->slot(slot).value->format,
                .device = program_->slot(slot).value->device,
                .dims = keep(facts.shape)};
  state.facts = std::move(facts);
  if (const SlotState* lent = find_lent(slot)) {
    state.is_foreign = true;
    state.item.place = buffers_.borrow(outline_->buffers_, lent->item.place);
  }
  made_.push_back(slot);
  return state;
}

void StageBuilder::settle(Slot slot, Place place) {
  SlotState& state = states_.at(slot);
  state.item.place = place;
  state.deferred.reset();
  buffers_.keep_until(place, program_->slot(slot).last_read);
}

void StageBuilder::settle(Slot slot, TensorPtr tensor) {
  settle(slot, buffers_.add_fixed(tensor->data()));
  states_.at(slot).facts.constant = tensor;
  stage_->early_results.push_back(std::move(tensor));
}

Place StageBuilder::allocate(const Item& item) {
  const size_t bytes = item.byte_size();
  if (item.device == nullptr) check_memory(bytes);
  return buffers_.add_free(bytes, item.device);
}

bool StageBuilder::can_know(Slot slot) {
  const SlotState& found = state(slot);
  if (found.facts.constant || product(found.facts.shape) == 0) return true;
  if (!found.import || found.item.format != TENON_FORMAT_PLAIN || found.item.device) return false;
  return slots_[static_cast<size_t>(stage_->imports[*found.import].slot)].data != nullptr;
}

void StageBuilder::know(Slot slot) {
  SlotState& found = state(slot);
  if (found.facts.constant) return;
  if (!found.import) {
    found.facts.constant = Tensor::allocate(found.item.dtype, *found.item.dims);  // it is empty
    return;
  }
  Stage::Import& import = stage_->imports[*found.import];
  const std::byte* elements = slots_[static_cast<size_t>(import.slot)].data;
  if (!import.contents) import.contents = Tensor::copy_of(found.item.dtype, import.dims, elements);
  found.facts.constant = import.contents;
}

std::string StageBuilder::add_task(const Step& step, std::span<const Item> inputs,
                                   std::span<const Item> outputs, const tenon_raster* raster,
                                   double flops) {
  const size_t task = clock_++;
  const size_t first = stage_->operands.size();
  for (const std::span<const Item> items : {inputs, outputs}) {
    for (const Item& item : items) {
      stage_->operands.push_back({describe(item)});
      operand_places_.push_back(item.place);
      buffers_.touch(item.place, task);
    }
  }
  boost::container::small_vector<const tenon_tensor*, 8> pointers;
  for (const PlannedTensor& operand : std::span(stage_->operands).subspan(first)) {
    pointers.push_back(operand.is_present() ? &operand.tensor : nullptr);
  }
  tenon_resize_context context{.input_count = inputs.size(),
                               .inputs = pointers.data(),
                               .output_count = outputs.size(),
                               .outputs = pointers.data() + inputs.size(),
                               .raster = raster};
  const Device* device = step.device();
  stage_->devices[space_of(device)] = device;
  stage_->tasks.push_back({&step, device, step.kernel ? step.kernel->resize(context) : nullptr,
                           first, inputs.size(), outputs.size(), 0, flops});
  last_task().follows_gap = std::exchange(is_after_gap_, false);
  last_task().outline_tasks = outline_tasks_;
  stage_->most_operands = std::max(stage_->most_operands, pointers.size());

  const size_t scratch = last_task().scratch_size = context.scratch_size;
  buffers_.touch(
      scratch_places_.emplace_back(scratch ? buffers_.add_free(scratch, device) : Place()), task);
  return notes_ ? context.algorithm : "";
}

void StageBuilder::disown(Slot slot) {
  SlotState& found = state(slot);
  found.is_foreign = true;
  if (found.import) stage_->imports[*found.import].is_restless = true;
}

size_t StageBuilder::add_gap(std::span<const Place> places) {
  for (const Place place : places) buffers_.touch(place, clock_);
  ++clock_;
  is_after_gap_ = true;
  return stage_->tasks.size();
}

std::vector<Slot> StageBuilder::survivors(size_t next_step) const {
  std::vector<Slot> slots;
  for (const Slot slot : made_) {
    if (program_->slot(slot).last_use < next_step || states_.at(slot).is_foreign) continue;
    slots.push_back(slot);
  }
  return slots;
}

/// An export that is exactly an output can be made in the application's buffer.
void StageBuilder::note_output(const Stage::Result& result) {
  const std::optional<size_t> output = program_->slot(result.slot).output;
  const auto entry =
      std::ranges::lower_bound(stage_->exports, result.planned.base, {}, &Stage::Export::base);
  if (!output || entry == stage_->exports.end() || entry->base != result.planned.base) return;
  const Item& item = states_.at(result.slot).item;
  if (!entry->output && entry->bytes == checked_byte_size(item.dtype, *item.dims)) {
    entry->output = output;
  }
}

std::shared_ptr<const Stage> StageBuilder::finish(size_t next_step) {
  const std::vector<Slot> slots = survivors(next_step);
  for (const Slot slot : slots) {
    const Item& item = states_.at(slot).item;
    if (!buffers_.is_free(item.place)) continue;
    const Base base = new_base();
    stage_->exports.push_back({slot, base, buffers_.move_to(item.place, base), item.device});
  }
  const Buffers::Sizes floors = stage_->outline ? stage_->outline->arena_sizes : Buffers::Sizes();
  stage_->arena_sizes = buffers_.lay_out(floors);
  // Each patch needs a little more than the last, which should seldom make the arena move.
  for (size_t space = 0; space < most_spaces && stage_->outline; ++space) {
    stage_->arena_sizes[space] =
        floors[space] + std::bit_ceil(stage_->arena_sizes[space] - floors[space]);
  }
  stage_->next_step = next_step;

  for (const Slot slot : slots) {
    const Item& item = states_.at(slot).item;
    Stage::Result& result = stage_->results.emplace_back(Stage::Result{slot, {describe(item)}});
    buffers_.locate(item.place, result.planned);
    note_output(result);
  }
  for (size_t i = 0; i < operand_places_.size(); ++i) {
    buffers_.locate(operand_places_[i], stage_->operands[i]);
  }
  for (size_t i = 0; i < scratch_places_.size(); ++i) {
    PlannedTensor scratch;
    buffers_.locate(scratch_places_[i], scratch);
    stage_->tasks[i].scratch_offset = scratch.tensor.offset;
  }
  // A program of many small stages must not keep the room that each started with.
  if (stage_->operands.size() < stage_->operands.capacity() / 8) stage_->operands.shrink_to_fit();
  return stage_;
}

}  // namespace tenon::core
