// The algorithm map: the ways to run a convolution, by name, and the choice among them.
#pragma once

#include <tenon/ext/tune.h>
#include <string>
#include <string_view>
#include <vector>

#include "bolt/algorithms/algorithm.hpp"

namespace tenon::bolt {

struct Choice {
  /// As `--tune` and `tenon explain` show it: the algorithm, then any budget but the usual one.
  std::string name() const;

  const AlgorithmEntry* entry;
  /// What a task may keep in cache, in bytes.
  int64_t budget;
  double nanoseconds;
};

/// The choices that can run a convolution, best first. Only exhaustive effort varies the budget.
std::vector<Choice> rank_choices(const Convolution& convolution, Conditions conditions,
                                 tenon_tune_effort effort);

}  // namespace tenon::bolt
