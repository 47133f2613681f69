// Opens a shared library as a plugin.
#pragma once

#include <string>

namespace tenon::core {

struct Plugin;

/// `path` is absolute. A library is entered once a process and never unloaded, so the result lives
/// for ever. Throws with the reason why the file is no usable plugin. Any thread.
const Plugin& load_plugin(const std::string& path);

/// The folder that holds the library or program of which this code is a part.
std::string own_folder();

}  // namespace tenon::core
