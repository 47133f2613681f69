// Runs a program, and holds the memory that it runs in.
#pragma once

#include <atomic>
#include <functional>

#include "core/runtime/passage.hpp"
#include "core/runtime/plan/reviser.hpp"

namespace tenon::core {

/// A task as an observer sees it.
struct TaskEvent {
  const Task* task;
  const tenon_run_context* context;
  double seconds;  // 0 before it runs
};

/// What the frames of one session share.
struct Run {
  /// Each may be empty, and returns whether to go on.
  std::function<bool(const TaskEvent&)> before;
  std::function<bool(const TaskEvent&)> after;
  Queues queues;
  uint64_t seed = 0;
  uint64_t draws = 0;  // of random ops so far
  size_t trips = 0;    // of all loops in this run
  /// Set by any thread, and cleared by the run that it stops.
  std::atomic<bool> is_cancelled = false;
};

/// One thread at a time. With shapes that it has seen, a run allocates nothing unless the program
/// has sequences.
class Frame {
 public:
  /// A state's second block of memory, and what the latest run did to it if it is a cache.
  struct Spare {
    Memory memory;
    const CacheWrite* write = nullptr;
    bool has_saved = false;
  };

  explicit Frame(const Program& program);

  /// Set `data` and `dims`, or `collection`. The data may be an output of the latest run.
  Binding& input(size_t i) { return slot(program_->inputs[i]); }
  /// Where output `i` is made, if it is a buffer of its own that fits there.
  Destination& destination(size_t i) { return destinations_[i]; }
  void run(Run& run);
  /// In its destination or the frame's own memory, and valid until the next run.
  const Binding& output(size_t i) const { return outputs_[i]; }

  /// Frees what the latest run left of them, which would count against the next run's memory.
  void drop_collections();

  Spare& spare(size_t state) { return spares_[state]; }
  /// Says that the next runs' shapes will be much like the last ones, but will not come again.
  /// Their plans are then patches, and stay out of the program's cache.
  void set_restless(bool is_restless) { is_restless_ = is_restless; }

  /// Plans from the start for the inputs' shapes and runs nothing. Gives the shape of each output
  /// that this reaches.
  std::vector<std::optional<Dims>> foresee(std::vector<StepNote>* notes = nullptr) const;

  /// For host steps.
  Binding& slot(Slot index) { return slots_[static_cast<size_t>(index)]; }
  Cell& cell(Slot index) { return cells_[static_cast<size_t>(index)]; }
  Frame& body(const Step& step);

 private:
  void spare_inputs();
  const Stage& find_stage(size_t start);
  void enter(const Stage& stage);
  void bind(const Stage& stage);
  Address place(const Stage::Export& entry);
  tenon_tensor locate(const PlannedTensor& planned) const;
  void publish(const Stage::Result& result);
  void run_stage(size_t start, Run& run);
  void run_tasks(const Stage& stage, size_t first, size_t end, Run& run);
  void fill_gap(size_t outline_tasks, Run& run);
  void run_task(const Stage& stage, const Task& task, Run& run);
  void collect_outputs();
  static void shrink_output(const tenon_run_context* context, size_t output, const int64_t* dims);

  const Program* program_;
  std::vector<Binding> slots_;
  std::vector<Cell> cells_;  // one for each slot, then one for each output
  std::vector<Binding> outputs_;
  std::vector<Destination> destinations_;
  std::vector<Slot> collection_slots_;
  std::vector<const std::byte*> input_addresses_;     // for spare_inputs
  std::vector<std::shared_ptr<const Stage>> latest_;  // by the step at which each starts
  std::map<const Step*, std::unique_ptr<Frame>> bodies_;
  Passages passages_;
  std::vector<Spare> spares_;
  std::map<size_t, Reviser> revisers_;  // by the step at which each stage starts
  bool is_restless_ = false;

  std::array<Memory, most_spaces> arenas_;
  std::vector<Address> bases_;
  std::vector<Cell*> owners_;  // by base
  const Stage* patch_ = nullptr;
  std::span<const Task> unrun_patch_;
  std::vector<tenon_tensor> tensors_;  // of the task in hand
  std::vector<const tenon_tensor*> pointers_;
  const Step* culprit_ = nullptr;  // the step to blame for a failure
  const Task* task_ = nullptr;
  bool has_overgrown_ = false;  // the task shrank an output to more than it had
};

}  // namespace tenon::core
