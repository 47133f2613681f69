// The kernels whose time goes into memory traffic.
#pragma once

#include "common/gpu/frame/registry.hpp"

namespace tenon::gpu {

void add_elementwise(const Registry& registry);
void add_indexing(const Registry& registry);
void add_normalizations(const Registry& registry);
void add_pool(const Registry& registry);
void add_raster(const Registry& registry);
void add_reductions(const Registry& registry);
/// The format is plain or channels-last.
void add_resize(const Registry& registry, tenon_format format = TENON_FORMAT_PLAIN);
void add_sequences(const Registry& registry);

/// All but Elementwise and Raster, of which a plugin may have its own.
inline void add_general_kernels(const Registry& registry) {
  add_indexing(registry);
  add_normalizations(registry);
  add_pool(registry);
  add_reductions(registry);
  add_resize(registry);
  add_sequences(registry);
}

}  // namespace tenon::gpu
