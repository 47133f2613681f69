// The only place where xxHash is compiled into the core.
#include "core/system/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tenon::core {

uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace tenon::core
