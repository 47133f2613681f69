// Draws outlines, and fills their gaps.
#include "core/runtime/plan/reviser.hpp"

#include "core/runtime/plan/planner.hpp"

namespace tenon::core {

struct Outline {
  struct Gap {
    size_t position;      // of its step
    size_t tasks_before;  // of the outline
  };

  Outline(const Program& program, std::span<const Binding> slots)
      : planner(program, slots, nullptr) {}

  Planner planner;  // its foreign slots are the restless ones
  std::shared_ptr<const Stage> stage;
  std::vector<Gap> gaps;
  bool is_useful = true;
};

namespace {

bool is_as_before(const Step& step, const SlotState& now, const SlotState* before) {
  if (before == nullptr) return true;
  if (now.facts.shape != before->facts.shape) return false;
  return !step.at_resize() || *now.facts.constant == *before->facts.constant;
}

class Outliner {
 public:
  /// What differs from `latest` is restless, and so is what was in `useful`. Both may be null.
  Outliner(const Program& program, std::span<const Binding> slots, const Outline* latest,
           const Outline* useful)
      : program_(&program),
        slots_(slots),
        latest_(latest),
        useful_(useful),
        outline_(std::make_shared<Outline>(program, slots)),
        builder_(&outline_->planner.builder()) {}

  std::shared_ptr<const Outline> draw(size_t start) {
    Planner& planner = outline_->planner;
    size_t step_count = 0;
    const size_t end = planner.walk(start, [&](size_t position) {
      ++step_count;
      return reads_restless(program_->steps[position]) ? leave_gap(position)
                                                       : planner.plan_step(position);
    });
    outline_->stage = planner.finish(end);
    if (3 * outline_->gaps.size() > 2 * step_count) outline_->is_useful = false;
    return outline_;
  }

 private:
  static const SlotState* find(const Outline* outline, Slot slot) {
    return outline != nullptr ? outline->planner.builder().find(slot) : nullptr;
  }

  bool was_restless(Slot slot) const {
    const SlotState* earlier = find(useful_, slot);
    return earlier != nullptr && earlier->is_foreign;
  }

  bool is_restless_import(Slot slot) const {
    if (was_restless(slot) || program_->slot(slot).is_cache) return true;
    const SlotState* before = find(latest_, slot);
    return before != nullptr && before->import &&
           !latest_->stage->imports[*before->import].fits(slots_);
  }

  bool reads_restless(const Step& step) {
    bool any = false;
    for (const Slot slot : step.inputs) {
      if (slot == no_slot) continue;
      const SlotState& state = builder_->state(slot);
      if (state.import && !state.is_foreign && is_restless_import(slot)) builder_->disown(slot);
      any = any || state.is_foreign;
    }
    return any;
  }

  size_t leave_gap(size_t position) {
    const Step& step = program_->steps[position];
    if (step.kind == Step::Kind::branch) outline_->is_useful = false;
    std::vector<Place> places;
    for (const Slot slot : step.inputs) {
      if (slot == no_slot || builder_->state(slot).is_foreign) continue;
      if (step.kind == Step::Kind::shape) continue;
      outline_->planner.rasters().realise(slot);
      places.push_back(builder_->state(slot).item.place);
    }
    const size_t next = outline_->planner.plan_step(position, false);
    for (const Slot slot : step.outputs) {
      if (slot == no_slot) continue;
      const SlotState& state = builder_->state(slot);
      if (is_restless_output(step, slot)) {
        builder_->disown(slot);
      } else if (!step.at_resize()) {
        builder_->settle(slot, places.emplace_back(builder_->allocate(state.item)));
      }
    }
    outline_->gaps.push_back({position, builder_->add_gap(places)});
    return next;
  }

  /// What is only moved may stay a view of restless memory.
  bool is_restless_output(const Step& step, Slot slot) {
    const bool is_moved = step.kind == Step::Kind::raster || step.kind == Step::Kind::join;
    return (is_moved && !step.at_resize()) || was_restless(slot) ||
           !is_as_before(step, builder_->state(slot), find(latest_, slot));
  }

  const Program* program_;
  std::span<const Binding> slots_;
  const Outline* latest_;
  const Outline* useful_;
  std::shared_ptr<Outline> outline_;
  StageBuilder* builder_;
};

/// Null if the outline does not fit after all.
std::shared_ptr<const Stage> plan_patch(const Outline& outline, const Program& program,
                                        std::span<const Binding> slots) {
  if (!outline.stage->fits(slots)) return nullptr;
  const StageBuilder& drawn = outline.planner.builder();
  Planner planner(program, slots, nullptr, &drawn);
  for (const auto& [position, tasks_before] : outline.gaps) {
    const Step& step = program.steps[position];
    if (!planner.can_plan(step)) return nullptr;
    planner.builder().enter_gap(tasks_before);
    planner.plan_step(position);
    for (const Slot slot : step.outputs) {
      if (slot == no_slot) continue;
      const SlotState& made = planner.builder().state(slot);
      if (made.is_foreign && !is_as_before(step, made, drawn.find(slot))) return nullptr;
    }
  }
  return planner.finish(outline.stage->next_step);
}

}  // namespace

std::shared_ptr<const Stage> Reviser::plan(const Program& program, size_t start,
                                           std::span<const Binding> slots) {
  if (auto patch = useful_ ? plan_patch(*useful_, program, slots) : nullptr) return patch;
  latest_ = Outliner(program, slots, latest_.get(), useful_.get()).draw(start);
  if (latest_->is_useful) {
    useful_ = latest_;
    if (auto patch = plan_patch(*useful_, program, slots)) return patch;
  }
  return plan_stage(program, start, slots);
}

}  // namespace tenon::core
