// A cache is made by one UpdateCache, or by one in each branch of an If, and read by nothing else.
#include "core/runtime/prepare/cache_steps.hpp"

#include <algorithm>

#include "core/ops/movement/update_cache.hpp"

namespace tenon::core {
namespace {

/// One step, or the joins of an If.
std::vector<Step*> makers_of(Program& program, Slot slot) {
  std::vector<Step*> makers;
  for (Step& step : program.steps) {
    if (std::ranges::count(step.outputs, slot) != 0) makers.push_back(&step);
  }
  return makers;
}

ptrdiff_t count_element_reads(const Program& program, Slot slot) {
  ptrdiff_t reads = 0;
  for (const Step& step : program.steps) {
    if (step.kind != Step::Kind::shape) reads += std::ranges::count(step.inputs, slot);
  }
  return reads;
}

/// Nothing unless each way to the value ends in an UpdateCache that runs.
std::vector<Step*> find_updates(Program& program, Slot present) {
  std::vector<Step*> updates;
  for (Step* step : makers_of(program, present)) {
    if (step->kind == Step::Kind::join) {
      const std::vector<Step*> makers = makers_of(program, step->inputs[0]);
      // What was made before the If is updated whichever branch is taken.
      if (makers.size() != 1 || makers[0]->depth != step->depth) return {};
      step = makers[0];
    }
    const bool is_update = step->kind == Step::Kind::raster && step->node.is("UpdateCache");
    if (!is_update || step->at_resize() || step->cache) return {};
    updates.push_back(step);
  }
  return updates;
}

/// A join would copy the whole cache.
void skip_joins(Program& program, Slot present) {
  for (Step* step : makers_of(program, present)) {
    if (step->kind != Step::Kind::join) continue;
    const auto next = static_cast<size_t>(step - program.steps.data()) + 1;
    *step = {.kind = Step::Kind::jump, .target = next};
  }
}

}  // namespace

bool make_cache(Program& program, Slot present, bool is_given) {
  StateSlots& state = program.states.back();
  const std::vector<Step*> updates = find_updates(program, present);
  const auto reads_past = [&](const Step* step) { return step->inputs[0] == state.input; };
  const auto first = std::ranges::find_if(updates, reads_past);
  const Facts& past = program.slot(state.input).value->facts;
  if (first == updates.end() || !past.ranked ||
      count_element_reads(program, state.input) != std::ranges::count_if(updates, reads_past)) {
    return false;
  }
  const auto axis_of = [&](const Step* step) {
    return normalise_axis(step->node.attributes.integer("axis"), past.rank());
  };
  const auto is_like_first = [&](const Step* step) {
    const Facts& made = step->node.outputs[0]->facts;
    return made.ranked && made.rank() == past.rank() && axis_of(step) == axis_of(*first);
  };
  if (!std::ranges::all_of(updates, is_like_first)) return false;

  state.axis = axis_of(*first);
  state.store = static_cast<Slot>(program.slots.size());
  program.slots.push_back({(*first)->node.outputs[0]});
  for (Step* update : updates) {
    update->cache = program.states.size() - 1;
    state.grows = state.grows || (reads_past(update) && is_growing_cache(update->node));
  }
  if (!is_given && program.slot(present).last_use == 0) skip_joins(program, present);
  return true;
}

}  // namespace tenon::core
