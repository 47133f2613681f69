// The plan of a run of steps for one set of shapes. It holds offsets, never a session's addresses.
#pragma once

#include <deque>
#include <optional>

#include "core/environment/device.hpp"
#include "core/raster/region.hpp"
#include "core/runtime/binding.hpp"
#include "core/runtime/prepare/program.hpp"

namespace tenon::core {

/// Which of a run's addresses an offset counts from: none, the arena of each memory space, an
/// import, an export, or a cache's spare.
using Base = uint32_t;
inline constexpr Base fixed_base = 0;  // the tensor has its own address: a constant
inline constexpr Base first_arena_base = 1;
inline constexpr Base first_own_base = first_arena_base + most_spaces;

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
  size_t scratch_size = 0;
  std::optional<size_t> saves = std::nullopt;  // the cache whose replaced entries it copies
  bool follows_gap = false;                    // in an outline
  size_t outline_tasks = 0;                    // in a patch: those that run before it
};

/// What a stage does to a carried cache, which has a spare block of memory beside its own.
struct CacheWrite {
  size_t state;
  Base spare;
  const Dims* dims;  // afterwards
  bool moves;        // to the spare, which is then its own
  size_t spare_bytes = 0;
  Regions saved;  // from the cache to the spare, before they are replaced; rows, then elements
};

/// A program is one stage unless it has host steps, or shapes that depend on data.
struct Stage {
  /// A slot that was filled before the stage, as the plan assumes it.
  struct Import {
    bool fits(std::span<const Binding> slots) const;

    Slot slot;
    Base base;
    Dims dims;
    TensorPtr contents;        // null unless a shape or a branch depends on them
    bool is_restless = false;  // an outline assumes nothing of it
  };

  /// Memory that must outlive the stage, kept in this slot's cell.
  struct Export {
    Slot slot;
    Base base;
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

  /// Null unless this is a patch: see reviser.hpp.
  std::shared_ptr<const Stage> outline;
  std::vector<Import> imports;
  std::vector<Export> exports;
  std::vector<Result> results;
  std::vector<CacheWrite> cache_writes;
  std::vector<Task> tasks;
  std::vector<PlannedTensor> operands;
  size_t most_operands = 0;  // of one task
  std::array<size_t, most_spaces> arena_sizes{};
  std::array<const Device*, most_spaces> devices{};
  Base base_count = first_own_base;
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
