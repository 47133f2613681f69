// Finds an output's buffer that overlaps another, or an input.
#pragma once

#include <string>
#include <vector>

#include "core/environment/device.hpp"
#include "core/runtime/binding.hpp"

namespace tenon::core {

/// The application's memory that one run reads and writes.
class Footprints {
 public:
  void reserve(size_t count) { prints_.reserve(count); }
  bool empty() const { return prints_.empty(); }
  void clear() { prints_.clear(); }
  /// `name` must outlive the next check. `device` is null on the host.
  void add(const std::string& name, bool is_output, const Destination& place, const Device* device);

  /// Throws if there is such an overlap.
  void require_apart();

 private:
  struct Print {
    size_t space;
    uintptr_t handle;  // 0 where handles are addresses; nothing is known of two that differ
    uintptr_t start;
    uintptr_t end;
    const std::string* name;
    bool is_output;
    size_t number;  // in order of adding
  };

  [[noreturn]] static void refuse(const Print& a, const Print& b);

  std::vector<Print> prints_;
};

}  // namespace tenon::core
