// A libcuda.so.1 that claims a Hopper GPU and computes nothing, so that a machine without one can
// check what the cuda plugin compiles and launches. It prints each launch and each graph call.
// STUB_CUDA_VERSION and STUB_CUDA_DEVICES change what it claims.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace {

int setting(const char* name, int by_default) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::stoi(value) : by_default;
}

thread_local int contexts = 0;

/// What a call returns that needs a current context.
CUresult in_context() {
  return contexts > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

template <class Handle>
CUresult make(Handle* handle) {
  static char object;
  *handle = reinterpret_cast<Handle>(&object);
  return in_context();
}

CUresult report(const char* event) {
  std::fprintf(stderr, "stub: %s\n", event);
  return in_context();
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

#define IGNORED(function, ...)     \
  CUresult function(__VA_ARGS__) { \
    return in_context();           \
  }
#define HARMLESS(function, ...)    \
  CUresult function(__VA_ARGS__) { \
    return CUDA_SUCCESS;           \
  }

HARMLESS(cuInit, unsigned)
HARMLESS(cuGetErrorName, CUresult, const char**)
HARMLESS(cuGetErrorString, CUresult, const char**)
HARMLESS(cuDeviceGet, CUdevice*, int)
HARMLESS(cuDevicePrimaryCtxRetain, CUcontext*, CUdevice)
HARMLESS(cuStreamDestroy, CUstream)
HARMLESS(cuEventDestroy, CUevent)
HARMLESS(cuGraphDestroy, CUgraph)
HARMLESS(cuGraphExecDestroy, CUgraphExec)
IGNORED(cuMemFree, CUdeviceptr)
IGNORED(cuMemcpyHtoDAsync, CUdeviceptr, const void*, size_t, CUstream)
IGNORED(cuMemcpyDtoDAsync, CUdeviceptr, CUdeviceptr, size_t, CUstream)
IGNORED(cuFuncGetAttribute, int*, CUfunction_attribute, CUfunction)
IGNORED(cuFuncSetAttribute, CUfunction, CUfunction_attribute, int)
IGNORED(cuStreamSynchronize, CUstream)
IGNORED(cuEventRecord, CUevent, CUstream)
IGNORED(cuEventElapsedTime, float*, CUevent, CUevent)
IGNORED(cuStreamBeginCapture, CUstream, CUstreamCaptureMode)
IGNORED(cuGraphExecUpdate, CUgraphExec, CUgraph, CUgraphExecUpdateResultInfo*)

CUresult cuDriverGetVersion(int* version) {
  *version = setting("STUB_CUDA_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = setting("STUB_CUDA_DEVICES", 1);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, static_cast<size_t>(size), "Stub");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute key, CUdevice) {
  static const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10}};
  *value = values.contains(key) ? values.at(key) : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext) {
  ++contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  --contexts;
  return CUDA_SUCCESS;
}

/// Gives addresses with no memory behind them.
CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  static std::atomic<CUdeviceptr> next = 256;
  if (size > size_t{80} << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = next.fetch_add((size + 255) / 256 * 256);
  return in_context();
}

CUresult cuMemHostAlloc(void** bytes, size_t size, unsigned) {
  *bytes = std::calloc(size, 1);
  return in_context();
}

CUresult cuMemFreeHost(void* bytes) {
  std::free(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr, size_t size, CUstream) {
  std::memset(target, 0, size);
  return in_context();
}

CUresult cuPointerGetAttribute(void*, CUpointer_attribute, CUdeviceptr) {
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return std::memcmp(image, "\177ELF", 4) == 0 ? make(module) : CUDA_ERROR_INVALID_IMAGE;
}

/// A function is its name.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  static std::mutex mutex;
  static std::set<std::string> names;
  const std::lock_guard lock(mutex);
  *function = reinterpret_cast<CUfunction>(const_cast<char*>(names.insert(name).first->c_str()));
  return in_context();
}

CUresult cuLaunchKernelEx(const CUlaunchConfig*, CUfunction function, void**, void**) {
  return report(reinterpret_cast<const char*>(function));
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return make(stream);
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return make(event);
}

CUresult cuStreamEndCapture(CUstream, CUgraph* graph) {
  report("captured");
  return make(graph);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph, unsigned long long) {
  return make(executable);
}

CUresult cuGraphLaunch(CUgraphExec, CUstream) {
  return report("graph");
}

// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
