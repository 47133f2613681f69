// A cache is made by one UpdateCache, or by one in each branch of an If, and read by nothing else.
#include "core/runtime/prepare/cache_steps.hpp"

#include <algorithm>

#include "core/ops/movement/update_cache.hpp"

namespace tenon::core {

CacheSteps::CacheSteps(Program& program) : program_(&program) {
  for (Step& step : program.steps) {
    for (const Slot output : step.outputs) makers_[output].push_back(&step);
    if (step.kind == Step::Kind::shape) continue;
    for (const Slot input : step.inputs) ++element_reads_[input];
  }
}

/// Nothing unless each way to the value ends in an UpdateCache that runs.
std::vector<Step*> CacheSteps::find_updates(Slot present) {
  std::vector<Step*> updates;
  for (Step* step : makers_[present]) {
    if (step->kind == Step::Kind::join) {
      const std::vector<Step*>& makers = makers_[step->inputs[0]];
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
void CacheSteps::skip_joins(Slot present) {
  for (Step* step : makers_[present]) {
    if (step->kind != Step::Kind::join) continue;
    const auto next = static_cast<size_t>(step - program_->steps.data()) + 1;
    *step = {.kind = Step::Kind::jump, .target = next};
  }
}

bool CacheSteps::make_cache(Slot present, bool is_given) {
  StateSlots& state = program_->states.back();
  const std::vector<Step*> updates = find_updates(present);
  const auto reads_past = [&](const Step* step) { return step->inputs[0] == state.input; };
  const auto first = std::ranges::find_if(updates, reads_past);
  const Facts& past = program_->slot(state.input).value->facts;
  if (first == updates.end() || !past.ranked ||
      element_reads_[state.input] != std::ranges::count_if(updates, reads_past)) {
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
  state.store = static_cast<Slot>(program_->slots.size());
  program_->slots.push_back({(*first)->node.outputs[0]});
  program_->slots[static_cast<size_t>(state.input)].is_cache = true;
  for (Step* update : updates) {
    update->cache = program_->states.size() - 1;
    state.grows = state.grows || (reads_past(update) && is_growing_cache(update->node));
  }
  if (!is_given && program_->slot(present).last_use == 0) skip_joins(present);
  return true;
}

}  // namespace tenon::core
