// Finds the plan that fits a run's shapes.
#include "core/runtime/plan/plan_cache.hpp"

#include <algorithm>

#include "core/runtime/plan/stage.hpp"

namespace tenon::core {

bool Stage::Import::fits(std::span<const Binding> slots) const {
  const Binding& actual = slots[static_cast<size_t>(slot)];
  return actual.dims == dims &&
         (contents == nullptr ||
          std::equal(contents->data(), contents->data() + contents->byte_size(), actual.data));
}

bool Stage::fits(std::span<const Binding> slots) const {
  const auto is_met = [&](const Import& import) {
    return import.is_restless || import.fits(slots);
  };
  return std::all_of(imports.begin(), imports.end(), is_met) && (!outline || outline->fits(slots));
}

std::shared_ptr<const Stage> PlanCache::find(size_t start, std::span<const Binding> slots) {
  const std::lock_guard lock(mutex_);
  auto& stages = stages_[start];
  const auto found = std::find_if(stages.begin(), stages.end(),
                                  [&](const auto& stage) { return stage->fits(slots); });
  if (found == stages.end()) return nullptr;
  std::rotate(stages.begin(), found, found + 1);
  return stages.front();
}

void PlanCache::add(size_t start, std::shared_ptr<const Stage> stage) {
  std::shared_ptr<const Stage> evicted;  // it calls plugins as it ends, which is after the lock
  const std::lock_guard lock(mutex_);
  auto& stages = stages_[start];
  if (stages.size() == capacity) {
    evicted = std::move(stages.back());
    stages.pop_back();
  }
  stages.insert(stages.begin(), std::move(stage));
}

}  // namespace tenon::core
