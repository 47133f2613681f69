// One thread's use of a model: its bound inputs, its memory and its latest results.
#pragma once

#include "core/runtime/frame.hpp"
#include "core/runtime/prepare/model.hpp"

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
  void run();
  /// Null past the last, and unless the latest run succeeded.
  const tenon_tensor* output(size_t i) const;

  /// The observers of its runs.
  Run& observers() { return run_; }

 private:
  size_t find_input(std::string_view name) const;
  size_t check_input(std::string_view name, DType dtype, std::span<const int64_t> dims,
                     const void* data) const;
  const Device* device(Slot slot) const { return model_->program().slot(slot).value->device; }
  void run_frame();
  std::string describe_disagreement();

  std::shared_ptr<const Model> model_;
  std::vector<Memory> resident_inputs_;
  Frame frame_;
  Run run_;
  std::vector<tenon_tensor> outputs_;
  bool has_results_ = false;
};

}  // namespace tenon::core
