// Launches a program's kernel. A kernel that is CUDA's alone finds more choices here:
//
//   launch.function<Function>().set_shared_bytes(96 << 10).set_cluster({1, 1, 4});
#pragma once

#include "cuda/frame/device.hpp"

namespace tenon::cuda {

class Function final : public gpu::Function {
 public:
  Function(const Device& device, Program& program) : device_(&device), program_(&program) {}

  /// Dynamic shared memory for each block, up to Hardware::shared_bytes.
  Function& set_shared_bytes(int64_t bytes);
  /// Blocks in each cluster, from compute capability 9.0. They must divide the grid's.
  Function& set_cluster(gpu::Extent blocks);

  /// The device's, since the program may not be built yet. Any kernel can have 256 threads, and one
  /// that has more says so with FIXED_GROUP.
  int64_t group_limit() const override { return device_->limits().group_size; }

  void enqueue(const sdk::RunContext& context, const gpu::Grid& grid,
               std::span<const gpu::Parameter> parameters, void** values) const override;

 private:
  const Device* device_;
  Program* program_;
  int64_t shared_bytes_ = 0;
  gpu::Extent cluster_;
};

}  // namespace tenon::cuda
