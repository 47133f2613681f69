// The size of the cache for which the kernels cut their work.
#pragma once

#include <cstdint>

namespace tenon::common {

/// One core's second-level cache: from 256 KiB to 2 MiB, and 512 KiB if the system does not say.
int64_t l2_cache_bytes();

}  // namespace tenon::common
