// Loads plugins with Boost.DLL, after checking that the system's loader can survive the file.
#include "core/registry/loader.hpp"

#include <dlfcn.h>
#include <link.h>

#define BOOST_DLL_USE_STD_FS
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include <cerrno>
#include <cstring>
#include <optional>

#include "core/registry/plugin.hpp"
#include "core/system/files.hpp"
#include "core/system/fork.hpp"
#include "core/system/mapped_file.hpp"

/// Ends with a null pointer. Only the static library defines it.
extern "C"
    [[gnu::weak, gnu::visibility("hidden")]] tenon::core::PluginEntry* const linked_tenon_plugins[];

namespace tenon::core {
namespace {

template <class Record>
bool read_at(std::string_view file, uint64_t offset, Record& record) {
  if (offset >= file.size()) return false;
  return file.copy(reinterpret_cast<char*>(&record), sizeof record, offset) == sizeof record;
}

MappedFile map_library(const std::string& path) {
  try {
    return MappedFile(path);
  } catch (const Error& error) {
    fail(error.status(), "it cannot be read: {}", error.what());
  }
}

/// The loader maps segments without looking at the file's size, and dies of SIGBUS in a short one.
void check_extents(const std::string& path) {
  const MappedFile mapped = map_library(path);
  const std::string_view file = mapped.bytes();
  const uint64_t size = file.size();
  ElfW(Ehdr) header{};
  const bool whole_header = read_at(file, 0, header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    fail(TENON_ERROR_PLUGIN, "it is not a shared library: it has no ELF header");
  }
  const auto require_within = [&](bool read, uint64_t offset, uint64_t length) {
    if (read && offset <= size && length <= size - offset) return;
    fail(TENON_ERROR_PLUGIN, "it is truncated: its headers describe more than its {} bytes", size);
  };
  require_within(whole_header, 0, 0);
  if (header.e_phentsize != sizeof(ElfW(Phdr))) return;  // the loader names the foreign class
  require_within(true, header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    const bool read = read_at(file, header.e_phoff + i * sizeof segment, segment);
    require_within(read, segment.p_offset, segment.p_filesz);
  }
}

boost::dll::shared_library open_library(const std::string& path) {
  namespace mode = boost::dll::load_mode;
  check_extents(path);
  std::error_code failure;
  errno = 0;
  boost::dll::shared_library library(path, failure, mode::rtld_now | mode::rtld_local);
  if (failure) {
    // Boost.DLL calls every failure a bad file descriptor.
    last_failure();
    const char* reason = dlerror();
    fail(TENON_ERROR_PLUGIN, "it does not load: {}", reason ? reason : failure.message());
  }
  if (!library.has("tenon_plugin_entry")) {
    fail(TENON_ERROR_PLUGIN, "it is a library but no plugin: it has no tenon_plugin_entry");
  }
  return library;
}

struct Entered {
  boost::dll::shared_library library;  // empty for a plugin that is linked in
  std::optional<Plugin> plugin;        // empty until its entry point has had its say
  std::string failure;
};

Mutex loading_mutex;
/// Never destroyed: a plugin's code may be needed until the process is gone.
std::map<PluginEntry*, Entered>* entered = nullptr;

/// Returns why the plugin is unusable, if it is. Throws if memory has run out, which may pass.
std::string call_entry(PluginEntry* entry_point, Plugin& plugin) {
  std::string failure;
  try {
    register_plugin(entry_point, plugin);
    return "";
  } catch (const Error& error) {
    if (error.status() == TENON_ERROR_OUT_OF_MEMORY) throw;
    failure = error.what();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    failure = fmt::format("its entry point threw an exception: {}", error.what());
  }
  return plugin.name.empty() ? failure : fmt::format("{} (plugin {})", failure, plugin.name);
}

const Plugin& enter_once(PluginEntry* entry_point, const std::string& path,
                         boost::dll::shared_library library) {
  const std::lock_guard lock(loading_mutex);
  if (entered == nullptr) entered = new std::map<PluginEntry*, Entered>;
  Entered& entry = (*entered)[entry_point];
  if (!entry.library) entry.library = std::move(library);
  if (!entry.plugin) {
    try {
      entry.plugin.emplace().path = path;
      entry.failure = call_entry(entry_point, *entry.plugin);
    } catch (...) {
      entry.plugin.reset();
      throw;
    }
  }
  if (!entry.failure.empty()) throw Error(TENON_ERROR_PLUGIN, entry.failure);
  return *entry.plugin;
}

}  // namespace

const Plugin& load_plugin(const std::string& path) {
  const ForkDelay delay;  // the system's loader does not leave a child a whole library
  boost::dll::shared_library library = open_library(path);
  PluginEntry* entry = &library.get<PluginEntry>("tenon_plugin_entry");
  return enter_once(entry, path, std::move(library));
}

const Plugin& enter_plugin(PluginEntry* entry) {
  return enter_once(entry, "(linked in)", {});
}

std::vector<PluginEntry*> linked_plugins() {
  std::vector<PluginEntry*> entries;
  for (const auto* entry = linked_tenon_plugins; entry != nullptr && *entry != nullptr; ++entry) {
    entries.push_back(*entry);
  }
  return entries;
}

std::string own_folder() {
  std::error_code failure;
  const auto path = std::filesystem::canonical(boost::dll::this_line_location(failure), failure);
  throw_if_out_of_memory(failure);
  return path.parent_path().string();
}

}  // namespace tenon::core
