// The one hash that the store and its files use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tenon::core {

/// XXH3-64. It tells damage and difference, but not forgery.
uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace tenon::core
