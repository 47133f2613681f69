// Asks the system for the size of the second-level cache.
#include "common/cache_size.hpp"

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

}  // namespace tenon::common
