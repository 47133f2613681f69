// Binds the arguments that may have changed, and hands the kernel to the session's queue.
#include "opencl/function.hpp"

#include <array>

#include "opencl/queue.hpp"

namespace tenon::opencl {

Function::Function(cl_program program, const char* name, cl_device_id device)
    : kernel_(create("make a kernel", clCreateKernel, program, name)),
      group_limit_(static_cast<int64_t>(query<size_t>(clGetKernelWorkGroupInfo, kernel_.get(),
                                                      device, CL_KERNEL_WORK_GROUP_SIZE))) {}

void Function::enqueue(const sdk::RunContext& context, const gpu::Grid& grid,
                       std::span<const gpu::Parameter> parameters, void** values) const {
  const auto sizes = [](int64_t x, int64_t y, int64_t z) {
    return std::array{static_cast<size_t>(x), static_cast<size_t>(y), static_cast<size_t>(z)};
  };
  const auto& [groups, size] = grid;
  const auto global = sizes(groups.x * size.x, groups.y * size.y, groups.z * size.z);
  const auto local = sizes(size.x, size.y, size.z);

  const std::lock_guard lock(mutex_);
  for (cl_uint i = 0; i < parameters.size(); ++i) {
    if (parameters[i].is_fixed && has_fixed_arguments_) continue;
    check(clSetKernelArg(kernel_.get(), i, parameters[i].size, values[i]),
          "set a kernel's argument");
  }
  has_fixed_arguments_ = true;
  context.queue<Device::Queue>().launch(kernel_.get(), global.data(), local.data());
}

}  // namespace tenon::opencl
