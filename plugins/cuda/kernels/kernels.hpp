// The memory-bound kernels that are CUDA's own: those with 16-byte accesses or in channels-last.
#pragma once

#include <cstring>
#include <vector>

#include "common/gpu/frame/launch.hpp"
#include "common/gpu/frame/registry.hpp"
#include "cuda/frame/device.hpp"

namespace tenon::cuda {

inline constexpr int64_t block_size = 256;

void add_elementwise(const gpu::Registry& registry);
void add_pools(const gpu::Registry& registry);
void add_raster(const gpu::Registry& registry);

/// Appends access.cu and then a file of this folder.
inline gpu::Source with_kernel(gpu::Source source, std::string_view file) {
  source.file("kernels/access.cu", embedded_file).file(sdk::text("kernels/", file), embedded_file);
  return source;
}

/// Passes access.cu's List, which is not empty.
template <class Entry>
void pass_list(gpu::Launch& launch, const std::vector<Entry>& entries) {
  std::vector<int32_t> words(entries.size() * sizeof(Entry) / sizeof(int32_t));
  std::memcpy(words.data(), entries.data(), entries.size() * sizeof(Entry));
  launch.structure(words);
}

}  // namespace tenon::cuda
