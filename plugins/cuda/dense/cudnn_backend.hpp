// cuDNN's backend API: descriptors that own themselves, and a handle for each queue.
#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <span>
#include <vector>

#include "cuda/frame/queue.hpp"

namespace tenon::cuda {

/// The queue's own, since a handle serves one thread at a time and joins its own streams to a
/// capture. The context must be current.
cudnnHandle_t cudnn_handle(const Device::Queue& queue);

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  Descriptor& set(cudnnBackendAttributeName_t key, int64_t number);
  Descriptor& set(cudnnBackendAttributeName_t key, std::span<const int64_t> numbers);
  /// This one keeps the parts alive.
  Descriptor& set(cudnnBackendAttributeName_t key, std::span<const Descriptor> parts);
  Descriptor& set(cudnnBackendAttributeName_t key, const Descriptor& part) {
    return set(key, std::span(&part, 1));
  }
  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t key, cudnnBackendAttributeType_t type,
                  const T& value) {
    return set(key, type, 1, &value);
  }
  Descriptor& set(cudnnBackendAttributeName_t key, cudnnBackendAttributeType_t type, size_t count,
                  const void* values);

  /// Throws if cuDNN objects.
  Descriptor& finalize();
  /// For what cuDNN may not support.
  bool try_finalize();

  /// An attribute's values: at most `most`, and none if cuDNN objects.
  template <class T>
  std::vector<T> get(cudnnBackendAttributeName_t key, cudnnBackendAttributeType_t type,
                     size_t most) const {
    std::vector<T> values(most);
    values.resize(get(key, type, most, values.data()));
    return values;
  }
  std::vector<Descriptor> get(cudnnBackendAttributeName_t key, cudnnBackendDescriptorType_t type,
                              size_t most) const;

  /// For an execution plan.
  void execute(cudnnHandle_t handle, CUstream stream, const Descriptor& operands) const;

 private:
  size_t get(cudnnBackendAttributeName_t key, cudnnBackendAttributeType_t type, size_t most,
             void* values) const;

  std::vector<std::shared_ptr<void>> parts_;
  std::shared_ptr<void> raw_;
};

}  // namespace tenon::cuda
