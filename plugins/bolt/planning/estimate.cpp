// Asks the system for the size of the second-level cache.
#include "bolt/planning/estimate.hpp"

#include <unistd.h>
#include <tenon/sdk/once.hpp>

namespace tenon::bolt {

int64_t cache_budget() {
  return sdk::made_once([] {
    constexpr int64_t kibibyte = 1024;
    const int64_t stated = sysconf(_SC_LEVEL2_CACHE_SIZE);
    // The other half is for the weights and outputs that pass through.
    return std::clamp(stated > 0 ? stated : 512 * kibibyte, 256 * kibibyte, 2048 * kibibyte) / 2;
  });
}

}  // namespace tenon::bolt
