// The plans that a program has made lately, shared by all its sessions.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/system/fork.hpp"

namespace tenon::core {

struct Binding;
struct Stage;

/// Any thread. Finding allocates nothing.
class PlanCache {
 public:
  /// Plans for each step at which a stage starts; the one that was used longest ago goes first.
  static constexpr size_t capacity = 32;

  /// Null if there is none for these shapes.
  std::shared_ptr<const Stage> find(size_t start, std::span<const Binding> slots);
  void add(size_t start, std::shared_ptr<const Stage> stage);

 private:
  Mutex mutex_;
  std::map<size_t, std::vector<std::shared_ptr<const Stage>>> stages_;  // latest first
};

}  // namespace tenon::core
