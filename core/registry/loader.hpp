// Opens a shared library as a plugin.
#pragma once

#include <tenon/plugin.h>

#include <string>
#include <vector>

namespace tenon::core {

struct Plugin;

/// `path` is absolute. A library is entered once a process and never unloaded, so the result lives
/// for ever. Throws with the reason why the file is no usable plugin. Any thread.
const Plugin& load_plugin(const std::string& path);

/// The same for a plugin whose code is in the program already.
const Plugin& enter_plugin(decltype(&tenon_plugin_entry) entry);

/// The entry points that were linked into the static library; none in the shared one.
std::vector<decltype(&tenon_plugin_entry)> linked_plugins();

/// The folder that holds the library or program of which this code is a part.
std::string own_folder();

}  // namespace tenon::core
