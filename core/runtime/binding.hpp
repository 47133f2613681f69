// What a slot holds between the stages of one run.
#pragma once

#include "core/graph/memory.hpp"
#include "core/graph/tensor.hpp"

namespace tenon::core {

/// Memory that outlives a stage.
struct Cell {
  Memory memory;
  /// Takes turns with `memory` when a result is fed back as an input.
  Memory spare;
  size_t output_count = 0;  // of those that lay in it after the latest run that put one there
};

class Collection;

struct Binding {
  /// Whether the elements lie in the owner's memory, and not in a destination that stood in for it.
  bool is_owned() const { return owner != nullptr && owner->memory.contains(data); }

  const std::byte* data = nullptr;  // dense, in the slot's format
  Dims dims;
  size_t offset = 0;      // on a device, where `data` is a handle
  Cell* owner = nullptr;  // null if the memory is not the frame's
  /// In place of the above for all but a tensor; null for an optional that holds nothing.
  std::shared_ptr<const Collection> collection;
};

/// The application's buffer for an output.
struct Destination {
  bool holds(const Binding& binding) const {
    return memory != nullptr && binding.data == memory && binding.offset == offset;
  }

  std::byte* memory = nullptr;  // null if there is none
  size_t offset = 0;            // on a device, where `memory` is a handle
  size_t size = 0;
};

}  // namespace tenon::core
