// Finds the steps that can update a state in place.
#pragma once

#include <unordered_map>

#include "core/runtime/prepare/program.hpp"

namespace tenon::core {

/// For a program that has all its steps.
class CacheSteps {
 public:
  explicit CacheSteps(Program& program);

  /// Makes the program's latest state a cache, if it can be. `present` is its next value, and
  /// `is_given` tells whether that is another output as well.
  bool make_cache(Slot present, bool is_given);

 private:
  std::vector<Step*> find_updates(Slot present);
  void skip_joins(Slot present);

  Program* program_;
  std::unordered_map<Slot, std::vector<Step*>> makers_;  // one step, or the joins of an If
  std::unordered_map<Slot, ptrdiff_t> element_reads_;
};

}  // namespace tenon::core
