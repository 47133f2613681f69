// Calls cuDNN, and turns its statuses into errors.
#include "cuda/dense/cudnn_backend.hpp"

#include <tenon/sdk/once.hpp>

#include <algorithm>
#include <array>

#include "common/gpu/frame/lasting.hpp"

namespace tenon::cuda {
namespace {

struct Cudnn {
  const Library& library = cudnn_library();

  TENON_IMPORT(cudnnCreate);
  TENON_IMPORT(cudnnSetStream);
  TENON_IMPORT(cudnnGetErrorString);
  TENON_IMPORT(cudnnGetLastErrorString);
  TENON_IMPORT(cudnnBackendCreateDescriptor);
  TENON_IMPORT(cudnnBackendDestroyDescriptor);
  TENON_IMPORT(cudnnBackendSetAttribute);
  TENON_IMPORT(cudnnBackendGetAttribute);
  TENON_IMPORT(cudnnBackendFinalize);
  TENON_IMPORT(cudnnBackendExecute);
};

const Cudnn& cudnn() {
  return sdk::made_once([] { return Cudnn(); });
}

void check_cudnn(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 256> cause{};
  cudnn().cudnnGetLastErrorString(cause.data(), cause.size() - 1);
  const bool is_unsupported = CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
  sdk::fail(is_unsupported ? TENON_ERROR_UNSUPPORTED : TENON_ERROR_PLUGIN,
            "cuDNN failed: ", cudnn().cudnnGetErrorString(status), " ", cause.data());
}

}  // namespace

cudnnHandle_t cudnn_handle(const Device::Queue& queue) {
  return gpu::lasting(queue.own_stream(), [] {
    cudnnHandle_t handle = nullptr;
    check_cudnn(cudnn().cudnnCreate(&handle));
    return handle;
  });
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t raw = nullptr;
  check_cudnn(cudnn().cudnnBackendCreateDescriptor(type, &raw));
  raw_.reset(raw, cudnn().cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t key, int64_t number) {
  return set(key, CUDNN_TYPE_INT64, number);
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t key, std::span<const int64_t> numbers) {
  return set(key, CUDNN_TYPE_INT64, numbers.size(), numbers.data());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t key, std::span<const Descriptor> parts) {
  std::vector<cudnnBackendDescriptor_t> raws;
  for (const Descriptor& part : parts) {
    raws.push_back(part.raw_.get());
    parts_.insert(parts_.end(), part.parts_.begin(), part.parts_.end());
    parts_.push_back(part.raw_);
  }
  return set(key, CUDNN_TYPE_BACKEND_DESCRIPTOR, raws.size(), raws.data());
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t key, cudnnBackendAttributeType_t type,
                            size_t count, const void* values) {
  check_cudnn(
      cudnn().cudnnBackendSetAttribute(raw_.get(), key, type, static_cast<int64_t>(count), values));
  return *this;
}

Descriptor& Descriptor::finalize() {
  check_cudnn(cudnn().cudnnBackendFinalize(raw_.get()));
  return *this;
}

bool Descriptor::try_finalize() {
  return cudnn().cudnnBackendFinalize(raw_.get()) == CUDNN_STATUS_SUCCESS;
}

size_t Descriptor::get(cudnnBackendAttributeName_t key, cudnnBackendAttributeType_t type,
                       size_t most, void* values) const {
  int64_t count = 0;
  const cudnnStatus_t status = cudnn().cudnnBackendGetAttribute(
      raw_.get(), key, type, static_cast<int64_t>(most), &count, values);
  return status == CUDNN_STATUS_SUCCESS ? std::min(static_cast<size_t>(count), most) : 0;
}

std::vector<Descriptor> Descriptor::get(cudnnBackendAttributeName_t key,
                                        cudnnBackendDescriptorType_t type, size_t most) const {
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> raws;
  for (size_t i = 0; i < most; ++i) {
    Descriptor& blank = found.emplace_back(type);
    blank.parts_ = parts_;
    raws.push_back(blank.raw_.get());
  }
  const size_t count = get(key, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, raws.data());
  found.erase(found.begin() + static_cast<ptrdiff_t>(count), found.end());
  return found;
}

void Descriptor::execute(cudnnHandle_t handle, CUstream stream, const Descriptor& operands) const {
  check_cudnn(cudnn().cudnnSetStream(handle, stream));
  check_cudnn(cudnn().cudnnBackendExecute(handle, raw_.get(), operands.raw_.get()));
}

}  // namespace tenon::cuda
