// The share of the second-level cache that a task may count on.
#include "bolt/planning/estimate.hpp"

#include <tenon/sdk/once.hpp>

#include "common/caches.hpp"

namespace tenon::bolt {

int64_t cache_budget() {
  // The other half is for the weights and outputs that pass through.
  return sdk::made_once([] { return common::l2_cache_bytes() / 2; });
}

}  // namespace tenon::bolt
