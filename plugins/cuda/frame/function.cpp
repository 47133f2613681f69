// Puts a launch's grid and attributes into the driver's terms.
#include "cuda/frame/function.hpp"

#include <array>

#include "cuda/frame/queue.hpp"

namespace tenon::cuda {

Function& Function::set_shared_bytes(int64_t bytes) {
  shared_bytes_ = bytes;
  return *this;
}

Function& Function::set_cluster(gpu::Extent blocks) {
  cluster_ = blocks;
  return *this;
}

void Function::enqueue(const sdk::RunContext& context, const gpu::Grid& grid,
                       std::span<const gpu::Parameter> /*parameters*/, void** values) const {
  const auto count = [](int64_t number) { return static_cast<unsigned>(number); };
  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig launch{.gridDimX = count(grid.groups.x),
                        .gridDimY = count(grid.groups.y),
                        .gridDimZ = count(grid.groups.z),
                        .blockDimX = count(grid.group_size.x),
                        .blockDimY = count(grid.group_size.y),
                        .blockDimZ = count(grid.group_size.z),
                        .sharedMemBytes = count(shared_bytes_),
                        .hStream = stream_of(context),
                        .attrs = attributes.data()};
  if (device_->overlaps_launches()) {
    CUlaunchAttribute& overlap = attributes[launch.numAttrs++];
    overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    overlap.value.programmaticStreamSerializationAllowed = 1;
  }
  if (cluster_.volume() > 1) {
    CUlaunchAttribute& cluster = attributes[launch.numAttrs++];
    cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    cluster.value.clusterDim = {count(cluster_.x), count(cluster_.y), count(cluster_.z)};
  }
  CUfunction function = program_->function(context);
  const Current current(device_->context());
  check(driver().cuLaunchKernelEx(&launch, function, values, nullptr), "launch a kernel");
}

}  // namespace tenon::cuda
