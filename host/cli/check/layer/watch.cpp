// Takes note of what the plugin under check registers.
#include "cli/check/layer/watch.hpp"

#include <tenon/layer.h>

#include <filesystem>

#include "cli/check/layer/layout.hpp"

namespace tenon::cli {
namespace {

/// The table that the plugin is given. A registration that makes no sense is passed on as it is,
/// for the host to refuse.
struct Registrar : tenon_host {
  static const tenon_host* real_host(const tenon_host* shown) {
    return static_cast<const Registrar*>(shown)->host;
  }

  static tenon_status note_backend(const tenon_host* shown, const tenon_backend* given) {
    const tenon_host* host = real_host(shown);
    const tenon_status status = host->add_backend(host, given);
    if (status != TENON_OK) return status;
    const tenon_backend abi = of_this_revision(*given);
    watch().backends.push_back(
        {abi.name, abi, extension_of<tenon_device>(abi, TENON_EXTENSION_DEVICE)});
    return status;
  }

  static tenon_status note_creator(const tenon_host* shown, const char* backend_name,
                                   const tenon_creator* given) {
    const tenon_host* host = real_host(shown);
    const auto& backends = watch().backends;
    const auto backend =
        std::ranges::find(backends, backend_name ? backend_name : "", &WatchedBackend::name);
    const tenon_creator abi = given ? of_this_revision(*given) : tenon_creator{};
    if (backend == backends.end() || abi.op == nullptr || abi.run == nullptr) {
      return host->add_creator(host, backend_name, given);
    }
    WatchedCreator& creator = watch().creators.emplace_back();
    creator.backend = &*backend;
    creator.name = abi.name != nullptr && *abi.name != '\0' ? abi.name : abi.op;
    creator.op = abi.op;
    creator.abi = abi;
    const tenon_creator wrapper = wrap(creator);
    return host->add_creator(host, backend_name, &wrapper);
  }

  static tenon_status note_format(const tenon_host* shown, const char* backend,
                                  const tenon_format_definition* given, tenon_format* format) {
    const tenon_host* host = real_host(shown);
    const void* table = host->extension(host, TENON_EXTENSION_FORMAT);
    const tenon_status status =
        static_cast<const tenon_formats*>(table)->add(host, backend, given, format);
    if (status == TENON_OK) own_formats()[*format] = of_this_revision(*given);
    return status;
  }

  static const void* find_extension(const tenon_host* shown, const char* name) {
    static constexpr tenon_formats formats{sizeof formats, note_format};
    if (std::string_view(name) == TENON_EXTENSION_FORMAT) return &formats;
    return real_host(shown)->extension(real_host(shown), name);
  }

  const tenon_host* host;
};

tenon_status enter_plugin(const char* path, decltype(tenon_plugin_entry)* entry,
                          const tenon_host* host, tenon_error* error) {
  std::error_code ignored;
  if (!std::filesystem::equivalent(path, watch().library, ignored)) return entry(host, error);
  Registrar registrar{*host, host};
  registrar.add_backend = Registrar::note_backend;
  registrar.add_creator = Registrar::note_creator;
  registrar.extension = Registrar::find_extension;
  return entry(&registrar, error);
}

}  // namespace

Watch& watch() {
  // Never destroyed: the host keeps pointers to the creators for the life of the process.
  static auto* const only = new Watch;
  return *only;
}

void start_watching(const std::string& library) {
  watch().library = library;
  tenon_set_layer(enter_plugin);
}

}  // namespace tenon::cli
