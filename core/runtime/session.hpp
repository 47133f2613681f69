// One thread's use of a model: its bound inputs, its memory and its latest results.
#pragma once

#include <unordered_map>

#include "core/runtime/frame.hpp"
#include "core/runtime/prepare/model.hpp"
#include "core/runtime/results.hpp"
#include "core/runtime/state/state.hpp"

namespace tenon::core {

class Session {
 public:
  explicit Session(std::shared_ptr<const Model> model);

  /// The elements are not copied, unless the input is resident. If this throws, the input stays as
  /// it was.
  void set_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                 const void* data);
  /// For a resident input: memory of its device.
  void set_device_input(std::string_view name, const tenon_tensor& tensor);
  /// Puts a backend's work on the application's own queue.
  void set_stream(std::string_view backend, void* stream);
  /// Runs, but leaves the devices to finish.
  void enqueue();
  void wait();
  /// Any thread. Stops the run in progress, or else the next.
  void set_cancelled(bool is_cancelled) { run_.is_cancelled = is_cancelled; }
  Results& results() { return results_; }
  const Results& results() const { return results_; }

  /// Each of these three first waits for a run that was enqueued. The elements are copied.
  void reset_states();
  void set_state(std::string_view name, DType dtype, std::span<const int64_t> dims,
                 const void* data);
  /// Null until it has a value.
  const tenon_tensor* find_state(std::string_view name);

  /// The observers of its runs.
  Run& observers() { return run_; }

 private:
  size_t check_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                     const void* data) const;
  State& named_state(std::string_view name);
  const Device* device(Slot slot) const { return model_->program().slot(slot).value->device; }
  void keep_resident(size_t input, const Device& home, const void* data, size_t bytes);
  void run_frame();
  void await_states();
  std::string describe_disagreement();

  std::shared_ptr<const Model> model_;
  std::shared_ptr<Budget> budget_;
  std::unordered_map<std::string_view, size_t> input_numbers_;
  std::unordered_map<std::string_view, size_t> state_numbers_;
  std::vector<Memory> resident_inputs_;
  std::vector<State> states_;  // before the queues, which finish as they go
  Frame frame_;
  Run run_;
  Results results_;
  bool are_states_pending_ = false;  // a run was enqueued, and they are yet to take its results
};

}  // namespace tenon::core
