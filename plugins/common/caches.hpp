// What the kernels know of the caches, for cutting their work and for prefetching.
#pragma once

#include <cstdint>

namespace tenon::common {

/// One core's second-level cache: from 256 KiB to 2 MiB, and 512 KiB if the system does not say.
int64_t l2_cache_bytes();

/// Whether a core that reads memory in order gets its whole bandwidth with no prefetch
/// instructions. Zen 5 does, and AMD's other cores with AVX-512 are taken to. Zen 3 and Intel's
/// server cores need those instructions, and several streams.
bool one_stream_saturates();

}  // namespace tenon::common
