// The OpenCL 1.2 C API, with owning handles and with its errors as exceptions.
#pragma once

#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

namespace tenon::opencl {

template <auto release>
struct Release {
  void operator()(auto* object) const { release(object); }
};

template <class Pointer, auto release>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Release<release>>;

/// A buffer or an image.
using Buffer = Handle<cl_mem, clReleaseMemObject>;
using ContextHandle = Handle<cl_context, clReleaseContext>;
using EventHandle = Handle<cl_event, clReleaseEvent>;
using KernelHandle = Handle<cl_kernel, clReleaseKernel>;
using ProgramHandle = Handle<cl_program, clReleaseProgram>;
using QueueHandle = Handle<cl_command_queue, clReleaseCommandQueue>;

/// `action` completes "cannot ...".
[[noreturn]] void fail_call(cl_int status, const char* action);

inline void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) fail_call(status, action);
}

/// Calls a function whose last argument receives its status.
template <class Function, class... Arguments>
auto create(const char* action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto object = function(arguments..., &status);
  check(status, action);
  return object;
}

/// Calls one of the clGet...Info functions: `query<cl_uint>(clGetDeviceInfo, device, key)`.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
  constexpr const char* action = "query the driver";
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), action);
    value.resize(size);
    check(function(arguments..., size, value.data(), nullptr), action);
    value.erase(value.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  } else {
    check(function(arguments..., sizeof value, &value, nullptr), action);
  }
  return value;
}

}  // namespace tenon::opencl
