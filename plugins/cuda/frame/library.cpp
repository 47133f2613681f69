// Finds a library on the loader's path, or else where the toolkit installs it.
#include "cuda/frame/library.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>
#include <tenon/sdk/error.hpp>
#include <tenon/sdk/once.hpp>

namespace tenon::cuda {
namespace {

constexpr int toolkit_major = CUDA_VERSION / 1000;

std::string in_toolkit(const std::string& file) {
  return sdk::text("/usr/local/cuda/lib64/", file);
}

}  // namespace

/// With RTLD_NOLOAD the loader still searches, and complains only if it finds nothing.
bool Library::is_installed() const {
  dlerror();
  if (void* loaded = dlopen(file_.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(loaded);
    return true;
  }
  return dlerror() == nullptr || access(in_toolkit(file_).c_str(), R_OK) == 0;
}

void* Library::symbol(const char* name) const {
  std::call_once(once_, [this] {
    handle_ = dlopen(file_.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    failure_ = dlerror();
    handle_ = dlopen(in_toolkit(file_).c_str(), RTLD_LAZY | RTLD_LOCAL);
  });
  if (handle_ == nullptr) sdk::fail(TENON_ERROR_NO_BACKEND, failure_);
  void* address = dlsym(handle_, name);
  if (address == nullptr) sdk::fail(TENON_ERROR_NO_BACKEND, file_, " is too old: it lacks ", name);
  return address;
}

const Library& driver_library() {
  return sdk::made_once([] { return Library("libcuda.so.1"); });
}

const Library& nvrtc_library() {
  return sdk::made_once([] { return Library(sdk::text("libnvrtc.so.", toolkit_major)); });
}

const Library& cublaslt_library() {
  return sdk::made_once([] { return Library(sdk::text("libcublasLt.so.", toolkit_major)); });
}

const Library& cudnn_library() {
  return sdk::made_once([] { return Library("libcudnn.so.9"); });
}

}  // namespace tenon::cuda
