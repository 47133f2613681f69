// Ranks algorithms by their estimated time and by the memory that their weights take.
#include "bolt/algorithms/map.hpp"

#include <algorithm>

#include "bolt/planning/estimate.hpp"
#include "bolt/planning/forced.hpp"

namespace tenon::bolt {
namespace {

std::vector<const AlgorithmEntry*> applicable(const Convolution& convolution,
                                              const Conditions& conditions) {
  std::vector entries = {&direct_entry,    &winograd2_entry, &winograd2x4_entry,
                         &winograd4_entry, &winograd6_entry, &lean_winograd_entry};
  if (conditions.scaled) entries = {&direct_entry};
  if (convolution.is_transposed()) entries = {&transposed_entry};
  std::erase_if(entries, [&](const AlgorithmEntry* entry) {
    return !entry->applies(convolution, conditions.geometry);
  });
  const auto forced = std::find_if(entries.begin(), entries.end(), [](const AlgorithmEntry* entry) {
    return is_forced(entry->name);
  });
  if (forced != entries.end()) return {*forced};
  return entries;
}

/// Larger weights must earn their memory: each further megabyte counts as 1% more time.
double rank_of(const Choice& choice, const Channels& channels) {
  const double megabytes =
      9e-6 * sizeof(float) * static_cast<double>(channels.inputs * channels.outputs);
  return choice.nanoseconds * (1 + 0.01 * megabytes * (choice.entry->growth - 1));
}

}  // namespace

std::string Choice::name() const {
  return budget == cache_budget() ? entry->name : sdk::text(entry->name, "/", budget / 1024, "K");
}

std::vector<Choice> rank_choices(const Convolution& convolution, Conditions conditions,
                                 tenon_tune_effort effort) {
  std::vector<int64_t> budgets = {cache_budget()};
  if (effort == TENON_TUNE_EXHAUSTIVE) {
    budgets.insert(budgets.end(), {cache_budget() / 8, cache_budget() / 2, cache_budget() * 2});
  }
  std::vector<Choice> choices;
  for (const AlgorithmEntry* entry : applicable(convolution, conditions)) {
    for (const int64_t budget : budgets) {
      conditions.budget = budget;
      choices.push_back({entry, budget, entry->nanoseconds(convolution, conditions)});
    }
  }
  std::stable_sort(choices.begin(), choices.end(), [&](const Choice& a, const Choice& b) {
    return rank_of(a, convolution.channels()) < rank_of(b, convolution.channels());
  });
  return choices;
}

}  // namespace tenon::bolt
