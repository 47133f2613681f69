// A scheduled graph as a flat list of prepared steps that read and write numbered slots.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include "core/graph/memory.hpp"
#include "core/options.hpp"
#include "core/runtime/plan/plan_cache.hpp"
#include "core/runtime/prepare/kernel.hpp"
#include "core/schedule/assignment.hpp"

namespace tenon::core {

class Declines;
struct Program;
struct HostStep;

using Slot = int32_t;
inline constexpr Slot no_slot = -1;

struct SlotInfo {
  ValuePtr value;
  /// Of a constant: its elements, aligned and in the value's format; null if every reader has
  /// packed them.
  TensorPtr storage;
  std::shared_ptr<const Memory> on_device;  // in place of `storage`, for a device's constant
  bool is_constant = false;
  bool is_cache = false;  // the input of a state that is updated in place
  /// The last steps that read its elements, and that read anything of it. An output's are SIZE_MAX.
  size_t last_read = 0;
  size_t last_use = 0;
  std::optional<size_t> output = std::nullopt;  // the first of the program's that it is
};

struct Step {
  enum class Kind : uint8_t {
    kernel,
    raster,
    transfer,
    shape,   // reads only the shape of its input
    branch,  // goes on to `target` unless its input is true
    jump,    // goes on to `target`
    join,    // its output is its input: a branch's result becomes the If's
    host     // a loop, or an op on sequences; it runs between stages
  };

  bool at_resize() const { return node.assignment && node.assignment->at_resize; }
  /// For a step with a node: the op as its kernel sees it, and who runs it.
  const char* op_name() const;
  const char* backend_name() const;
  /// The device whose queue it runs on; null on the host.
  const Device* device() const;

  Kind kind;
  Node node;  // empty for a jump or a join
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::unique_ptr<Kernel> kernel;
  Charge packed;  // for the kernel's packed weights
  size_t target = 0;
  void (*run_on_host)(const HostStep&) = nullptr;
  std::unique_ptr<Program> body;  // of a Loop
  std::optional<size_t> cache;    // the state that it updates in place

  /// Its place among the model's steps, if it has a node, and the branches and bodies around it.
  size_t number = 0;
  int32_t depth = 0;
};

/// Where a carried state enters and leaves a program. A *cache* has no output: one step of each
/// run updates it in place, and no other reads the elements of its input.
struct StateSlots {
  bool is_cache() const { return store != no_slot; }
  /// The positions along `axis` for which a cache of this length has memory.
  int64_t room_for(int64_t length) const {
    constexpr uint64_t least_room = 16;
    if (!grows || length == 0) return length;
    return static_cast<int64_t>(std::max(least_room, std::bit_ceil(static_cast<uint64_t>(length))));
  }

  Slot input;
  size_t output = 0;     // its place among the program's
  Slot store = no_slot;  // all of a cache's memory, once it is updated
  size_t axis = 0;
  bool grows = false;
};

/// Both branches of an If are among the steps, so a plan can splice the one that is taken.
struct Program {
  const SlotInfo& slot(Slot index) const { return slots[static_cast<size_t>(index)]; }

  std::vector<SlotInfo> slots;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<StateSlots> states;
  std::vector<Step> steps;
  mutable PlanCache plans;  // after the steps, so that states go before their kernels
};

struct PrepareOptions {
  tenon_tune_effort tune = TENON_TUNE_OFF;
  Progress progress = [](size_t, size_t) {};
  /// Whether it is the model's own program. No other graph then reads its constants, so that each
  /// can be freed once it is packed, and its packed weights are worth storing.
  bool is_lasting = false;
  /// If this is set, a creator's decline is noted here and spoils the program, but is no error.
  Declines* declines = nullptr;
  size_t state_count = 0;  // the last outputs, which feed the last inputs
};

std::unique_ptr<Program> prepare(Graph graph, Host& host, PrepareOptions options);

/// The steps that have nodes, bodies' included, in order of number.
std::vector<const Step*> list_steps(const Program& program);

}  // namespace tenon::core
