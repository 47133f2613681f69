// Collects a stage's tasks, and tracks each slot as the plan so far leaves it.
#pragma once

#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "core/raster/region.hpp"
#include "core/runtime/plan/buffers.hpp"

namespace tenon::core {

/// A tensor in a plan.
struct Item {
  size_t byte_size() const { return checked_byte_size(dtype, *dims, format); }

  DType dtype = TENON_DTYPE_ANY;
  Format format = TENON_FORMAT_PLAIN;
  const Device* device = nullptr;
  const Dims* dims = nullptr;  // null for an omitted operand
  const Dims* strides = nullptr;
  Place place;
  const std::byte* known = nullptr;  // its elements, for a kernel's resize to read
};

/// The output of a Raster that has not been copied, and may never be.
struct Deferred {
  const Step* step;
  bool is_noted;    // whether explain's note for the step is about this output
  Regions regions;  // logical, from slots that are not deferred
};

struct SlotState {
  Facts facts;  // with a constant if the plan knows its elements
  Item item;    // with no place while it is deferred
  std::optional<Deferred> deferred;
  std::optional<size_t> import;  // its position in Stage::imports
  /// In an outline, it is the patch's. In a patch, it is the outline's and has its place there.
  bool is_foreign = false;
};

class StageBuilder {
 public:
  StageBuilder(const Program& program, std::span<const Binding> slots, std::vector<StepNote>* notes,
               const StageBuilder* outline);

  const Program& program() const { return *program_; }
  Buffers& buffers() { return buffers_; }

  /// A slot that the stage has not made is a constant, or becomes an import.
  SlotState& state(Slot slot);
  /// Null if the stage has not met the slot.
  const SlotState* find(Slot slot) const;
  /// Starts the state of a slot that a step makes. It has no place yet, unless it is foreign.
  SlotState& define(Slot slot, Facts facts);
  /// Gives it its place, which is then kept for the slot's readers.
  void settle(Slot slot, Place place);
  /// Gives it elements that were computed while planning.
  void settle(Slot slot, TensorPtr tensor);

  /// A free buffer for the item. One that is past the limit is refused before a kernel sees it.
  Place allocate(const Item& item);

  /// Whether the plan can know a slot's elements, and making it so: an import's join the plan's
  /// key.
  bool can_know(Slot slot);
  void know(Slot slot);

  /// A list of numbers that lives as long as the stage.
  const Dims* keep(const Shape& list);

  /// Adds a step's task, and resizes its kernel if it has one. Returns the kernel's word for its
  /// algorithm.
  std::string add_task(const Step& step, std::span<const Item> inputs,
                       std::span<const Item> outputs, const tenon_raster* raster, double flops);
  Task& last_task() { return stage_->tasks.back(); }
  Base new_base() { return stage_->base_count++; }
  void add_cache_write(CacheWrite write) { stage_->cache_writes.push_back(std::move(write)); }

  /// For an outline: leaves a slot to the patch.
  void disown(Slot slot);
  /// For an outline: a patch's tasks will use these places here. Returns the count of tasks so far.
  size_t add_gap(std::span<const Place> places);
  /// For a patch: the next tasks run after this many of the outline's.
  void enter_gap(size_t outline_tasks) { outline_tasks_ = outline_tasks; }

  /// Null if no notes are wanted.
  StepNote* note(const Step& step) { return notes_ ? &(*notes_)[step.number] : nullptr; }

  /// The slots that this stage made and that steps from `next_step` on will use.
  std::vector<Slot> survivors(size_t next_step) const;
  /// None of the survivors may be deferred, unless only its shape will be read.
  std::shared_ptr<const Stage> finish(size_t next_step);

 private:
  void note_output(const Stage::Result& result);
  void load(Slot slot, SlotState& state);
  /// The outline's state of a slot, if this is a patch and the slot is foreign; else null.
  const SlotState* find_lent(Slot slot) const;

  const Program* program_;
  std::span<const Binding> slots_;
  std::vector<StepNote>* notes_;
  const StageBuilder* outline_;
  std::shared_ptr<Stage> stage_;
  size_t clock_ = 0;  // counts tasks and gaps
  size_t outline_tasks_ = 0;
  bool is_after_gap_ = false;
  Buffers buffers_;
  /// A plan follows a run, which has emptied the caches, so each visit to the heap would miss them.
  std::pmr::monotonic_buffer_resource memory_{size_t{16} << 10};
  std::pmr::unordered_map<Slot, SlotState> states_{&memory_};
  std::vector<Slot> made_;
  std::vector<Place> operand_places_;
  std::vector<Place> scratch_places_;
};

/// The item as a kernel's resize sees it.
tenon_tensor describe(const Item& item);

}  // namespace tenon::core
