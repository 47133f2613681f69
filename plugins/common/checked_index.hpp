// The check that every index from data passes before it is used.
#pragma once

#include <tenon/sdk/error.hpp>

#include <cstdint>

namespace tenon::common {

/// A negative index counts from the end.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    sdk::fail(TENON_ERROR_INVALID_INPUT, "index ", index, " is out of range for an axis of size ",
              size);
  }
  return index < 0 ? index + size : index;
}

}  // namespace tenon::common
