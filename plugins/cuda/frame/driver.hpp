// The CUDA driver API, with owning handles and with its errors as exceptions.
//
//   check(driver().cuStreamSynchronize(stream), "finish the device's work");
#pragma once

#include <cuda.h>

#include <memory>
#include <type_traits>

#include "cuda/frame/library.hpp"

namespace tenon::cuda {

struct Driver {
  const Library& library = driver_library();

  TENON_IMPORT(cuInit);
  TENON_IMPORT(cuGetErrorName);
  TENON_IMPORT(cuGetErrorString);
  TENON_IMPORT(cuDeviceGetCount);
  TENON_IMPORT(cuDeviceGet);
  TENON_IMPORT(cuDeviceGetName);
  TENON_IMPORT(cuDeviceGetAttribute);
  TENON_IMPORT(cuDevicePrimaryCtxRetain);
  TENON_IMPORT(cuCtxPushCurrent);
  TENON_IMPORT(cuCtxPopCurrent);

  TENON_IMPORT(cuMemAlloc);
  TENON_IMPORT(cuMemFree);
  TENON_IMPORT(cuMemHostAlloc);
  TENON_IMPORT(cuMemFreeHost);
  TENON_IMPORT(cuMemcpyHtoDAsync);
  TENON_IMPORT(cuMemcpyDtoHAsync);
  TENON_IMPORT(cuMemcpyDtoDAsync);
  TENON_IMPORT(cuPointerGetAttribute);

  TENON_IMPORT(cuModuleLoadData);
  TENON_IMPORT(cuModuleGetFunction);
  TENON_IMPORT(cuFuncGetAttribute);
  TENON_IMPORT(cuFuncSetAttribute);
  TENON_IMPORT(cuLaunchKernelEx);

  TENON_IMPORT(cuStreamCreate);
  TENON_IMPORT(cuStreamDestroy);
  TENON_IMPORT(cuStreamSynchronize);
  TENON_IMPORT(cuEventCreate);
  TENON_IMPORT(cuEventDestroy);
  TENON_IMPORT(cuEventRecord);
  TENON_IMPORT(cuEventElapsedTime);

  TENON_IMPORT(cuStreamBeginCapture);
  TENON_IMPORT(cuStreamEndCapture);
  TENON_IMPORT(cuGraphDestroy);
  TENON_IMPORT(cuGraphInstantiateWithFlags);
  TENON_IMPORT(cuGraphExecUpdate);
  TENON_IMPORT(cuGraphExecDestroy);
  TENON_IMPORT(cuGraphLaunch);
};

/// Throws, and says why, unless a driver that is new enough is installed.
const Driver& driver();
/// The newest CUDA that the driver runs: "13.0".
std::string driver_version();

/// `action` completes "cannot ...".
[[noreturn]] void fail_call(CUresult status, const char* action);

inline void check(CUresult status, const char* action) {
  if (status != CUDA_SUCCESS) fail_call(status, action);
}

/// The driver counts device memory in integers, and the host in pointers.
inline CUdeviceptr device_address(const void* memory, size_t offset = 0) {
  return reinterpret_cast<CUdeviceptr>(memory) + offset;
}

template <auto release>
struct Release {
  void operator()(auto* object) const { (driver().*release)(object); }
};

template <class Pointer, auto release>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Release<release>>;

using EventHandle = Handle<CUevent, &Driver::cuEventDestroy>;
using ExecutableHandle = Handle<CUgraphExec, &Driver::cuGraphExecDestroy>;
using GraphHandle = Handle<CUgraph, &Driver::cuGraphDestroy>;
using PinnedBytes = Handle<std::byte*, &Driver::cuMemFreeHost>;
using StreamHandle = Handle<CUstream, &Driver::cuStreamDestroy>;

}  // namespace tenon::cuda
