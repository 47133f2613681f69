// Finds a library on the loader's path, or else where the toolkit installs it.
#include "cuda/frame/library.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>
#include <tenon/sdk/error.hpp>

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
  static const Library library("libcuda.so.1");
  return library;
}

const Library& nvrtc_library() {
  static const Library library(sdk::text("libnvrtc.so.", toolkit_major));
  return library;
}

const Library& cublaslt_library() {
  static const Library library(sdk::text("libcublasLt.so.", toolkit_major));
  return library;
}

const Library& cudnn_library() {
  static const Library library("libcudnn.so.9");
  return library;
}

}  // namespace tenon::cuda
