// The check of a device's memory, copies and queues, apart from any kernel.
#pragma once

#include "cli/check/layer/watch.hpp"
#include "cli/check/settings.hpp"

namespace tenon::cli {

/// For a backend that has started. Returns the count of copies, or throws what went wrong.
size_t check_device_copies(const WatchedBackend& backend, const CheckSettings& settings);

}  // namespace tenon::cli
