// The C API's list of plugins.
#include "core/registry/registry.hpp"
#include "host/api/boundary.hpp"

using namespace tenon;

struct tenon_plugins {
  api::Keeper keeper;
  tenon_plugin_report report;
};

namespace {

/// Throws if the backend cannot start.
tenon_backend_info describe(const core::Backend& backend, api::Keeper& keeper) {
  std::vector<const tenon_kernel_info*> kernels;
  for (const auto& [op, creators] : backend.creators) {
    for (const core::Creator& creator : creators) {
      kernels.push_back(&keeper.keep(tenon_kernel_info{
          sizeof(tenon_kernel_info), creator.name.c_str(), op.c_str(), creator.abi.dtype,
          keeper.text(core::format_name(creator.abi.format)), creator.abi.priority}));
    }
  }
  return {.struct_size = sizeof(tenon_backend_info),
          .name = backend.name.c_str(),
          .path = backend.plugin->path.c_str(),
          .plugin = backend.plugin->name.c_str(),
          .version = backend.plugin->version.c_str(),
          .device = backend.device().c_str(),
          .kernel_count = kernels.size(),
          .kernels = keeper.list(kernels)};
}

tenon_plugin_report describe(const core::Registry& registry, api::Keeper& keeper) {
  std::vector<const char*> folders;
  std::vector<const tenon_backend_info*> backends;
  std::vector<const tenon_skipped_plugin*> skipped;
  const auto skip = [&](const std::string& path, const std::string& reason) {
    skipped.push_back(&keeper.keep(tenon_skipped_plugin{sizeof(tenon_skipped_plugin),
                                                        keeper.text(path), keeper.text(reason)}));
  };
  for (const std::string& folder : registry.folders()) folders.push_back(keeper.text(folder));
  for (const auto& [path, reason] : registry.skipped()) skip(path, reason);
  for (const core::Backend* backend : registry.backends()) {
    try {
      backends.push_back(&keeper.keep(describe(*backend, keeper)));
    } catch (const core::Error& error) {
      skip(backend->plugin->path, error.what());
    }
  }
  return {sizeof(tenon_plugin_report), folders.size(), keeper.list(folders), backends.size(),
          keeper.list(backends),       skipped.size(), keeper.list(skipped)};
}

}  // namespace

tenon_status tenon_plugins_find(const tenon_options* options, tenon_plugins** plugins) {
  return api::guard([&] {
    api::required(plugins, "plugins") = nullptr;
    const core::Registry registry(options ? options->options.plugins : core::PluginSources());
    auto found = std::make_unique<tenon_plugins>();
    found->report = describe(registry, found->keeper);
    *plugins = found.release();
  });
}

const tenon_plugin_report* tenon_plugins_report(const tenon_plugins* plugins) {
  return plugins == nullptr ? nullptr : &plugins->report;
}

void tenon_plugins_destroy(tenon_plugins* plugins) {
  delete plugins;
}
