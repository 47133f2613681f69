// The function that a tool has put between the host and the plugins' entry points.
#pragma once

#include <tenon/plugin.h>

#include <atomic>

namespace tenon::core {

using PluginLayer = tenon_status(const char* path, decltype(tenon_plugin_entry)* entry,
                                 const tenon_host* host, tenon_error* error);

/// Null if there is none. tenon/layer.h gives the contract.
inline std::atomic<PluginLayer*> plugin_layer = nullptr;

}  // namespace tenon::core
