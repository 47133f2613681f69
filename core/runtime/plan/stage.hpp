// The plan of a run of steps for one set of shapes. It holds offsets, never a session's addresses.
#pragma once

#include <deque>
#include <optional>

#include "core/runtime/binding.hpp"
#include "core/runtime/device.hpp"
#include "core/runtime/prepare/program.hpp"

namespace tenon::core {

/// Which of a run's addresses an offset counts from: none, the arena of each memory space,
/// each import, each export.
using Base = uint32_t;
inline constexpr Base fixed_base = 0;  // the tensor has its own address: a constant
inline constexpr Base first_arena_base = 1;
inline constexpr Base first_import_base = first_arena_base + most_spaces;

struct PlannedTensor {
  bool is_present() const { return tensor.struct_size != 0; }

  tenon_tensor tensor{};
  Base base = fixed_base;
};

/// One call of a kernel, or one transfer.
struct Task {
  const Step* step;
  const Device* device;
  Kernel::State state;
  size_t first_operand;  // in Stage::operands: the inputs, then the outputs
  size_t input_count;
  size_t output_count;
  size_t scratch_offset;  // in its device's arena
  double flops;
};

/// A program is one stage unless it has host steps, or shapes that depend on data.
struct Stage {
  /// A slot that was filled before the stage, as the plan assumes it.
  struct Import {
    Slot slot;
    Dims dims;
    TensorPtr contents;  // null unless a shape or a branch depends on them
  };

  /// Memory that must outlive the stage, kept in this slot's cell.
  struct Export {
    Slot slot;
    size_t bytes;
    const Device* device;
    std::optional<size_t> output;  // of the program, if one is all of this memory
  };

  /// A slot that is read after the stage.
  struct Result {
    Slot slot;
    PlannedTensor planned;
  };

  bool fits(std::span<const Binding> slots) const;

  std::vector<Import> imports;
  std::vector<Export> exports;
  std::vector<Result> results;
  std::vector<Task> tasks;
  std::vector<PlannedTensor> operands;
  size_t most_operands = 0;  // of one task
  std::array<size_t, most_spaces> arena_sizes{};
  std::array<const Device*, most_spaces> devices{};
  size_t next_step = 0;

  /// What the tensors point to.
  std::deque<Dims> lists;
  std::vector<TensorPtr> early_results;
};

/// What planning learned of a step, for `tenon explain`.
struct StepNote {
  std::string algorithm;
  std::string shape;
};

/// Plans from step `start` as far as the shapes in `slots` allow. `notes` is indexed by
/// Step::number and may be null. A slot with no data stops the plan where its elements would be
/// needed.
std::shared_ptr<const Stage> plan_stage(const Program& program, size_t start,
                                        std::span<const Binding> slots,
                                        std::vector<StepNote>* notes = nullptr);

}  // namespace tenon::core
