// Asks the system and the processor about the caches.
#include "common/caches.hpp"

#include <unistd.h>

#include <algorithm>

namespace tenon::common {

int64_t l2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) return std::clamp<int64_t>(reported, 256 << 10, 2 << 20);
#endif
  return 512 << 10;
}

bool one_stream_saturates() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

}  // namespace tenon::common
