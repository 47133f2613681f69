// A kernel object, with the arguments of the one launch that it belongs to.
#pragma once

#include <mutex>

#include "common/gpu/frame/device.hpp"
#include "opencl/api.hpp"

namespace tenon::opencl {

class Function final : public gpu::Function {
 public:
  Function(cl_program program, const char* name, cl_device_id device);

  int64_t group_limit() const override { return group_limit_; }
  void enqueue(const sdk::RunContext& context, const gpu::Grid& grid,
               std::span<const gpu::Parameter> parameters, void** values) const override;

 private:
  KernelHandle kernel_;
  int64_t group_limit_;
  /// A kernel object keeps its arguments, so sessions take turns to bind and enqueue.
  mutable std::mutex mutex_;
  mutable bool has_fixed_arguments_ = false;
};

}  // namespace tenon::opencl
