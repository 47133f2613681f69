// `tenon plugins`: lists the backends that were found, and the files that were skipped.
#include <nlohmann/json.hpp>

#include "cli/commands/commands.hpp"
#include "cli/failure.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

std::span<const tenon_kernel_info* const> kernels_of(const tenon_backend_info& backend) {
  return {backend.kernels, backend.kernel_count};
}

Json backend_json(const tenon_backend_info& backend) {
  Json json;
  json["name"] = backend.name;
  json["path"] = backend.path;
  json["plugin"] = backend.plugin;
  json["version"] = backend.version;
  json["device"] = backend.device;
  json["kernels"] = Json::array();
  for (const tenon_kernel_info* kernel : kernels_of(backend)) {
    Json& entry = json["kernels"].emplace_back();
    entry["name"] = kernel->name;
    entry["op"] = kernel->op;
    entry["dtype"] = tenon_dtype_name(kernel->dtype);
    entry["format"] = kernel->format;
    entry["priority"] = kernel->priority;
  }
  return json;
}

Json plugins_json(const Plugins& plugins) {
  Json json;
  json["folders"] = plugins.folders();
  json["backends"] = Json::array();
  for (const auto* backend : plugins.backends()) json["backends"].push_back(backend_json(*backend));
  json["skipped"] = Json::array();
  for (const tenon_skipped_plugin* skipped : plugins.skipped()) {
    Json& entry = json["skipped"].emplace_back();
    entry["path"] = skipped->path;
    entry["reason"] = skipped->reason;
  }
  return json;
}

void print_backends(const Plugins& plugins, bool with_kernels) {
  Table table({"backend", "version", ">kernels", "device", "path"});
  for (const tenon_backend_info* backend : plugins.backends()) {
    table.add_row({backend->name, backend->version, std::to_string(backend->kernel_count),
                   backend->device, backend->path});
    if (!with_kernels) continue;
    for (const tenon_kernel_info* kernel : kernels_of(*backend)) {
      table.add_note(fmt::format("{} ({}, {}): {}", kernel->op, tenon_dtype_name(kernel->dtype),
                                 kernel->format, kernel->name));
    }
  }
  table.print();
}

int list_plugins(const Arguments& arguments) {
  const Plugins plugins(model_options(arguments));
  if (arguments.has("json")) {
    print_json(plugins_json(plugins));
    return exit_success;
  }
  if (plugins.backends().empty()) {
    fmt::print("No backend was found.\n");
  } else {
    print_backends(plugins, arguments.has("kernels"));
  }
  fmt::print("\n");
  for (const char* folder : plugins.folders()) fmt::print("Looked in {}\n", printable(folder));
  for (const tenon_skipped_plugin* skipped : plugins.skipped()) {
    fmt::print("Skipped {}: {}\n", printable(skipped->path), printable(skipped->reason));
  }
  return exit_success;
}

}  // namespace

Command plugins_command() {
  const FlagGroup flags{"Options",
                        {
                            plugin_flag,
                            plugin_dir_flag,
                            no_discovery_flag,
                            {"kernels", nullptr, "list each backend's kernels"},
                            {"json", nullptr, "print JSON"},
                        }};
  return {"plugins", "", "List the backends found and the files skipped", {flags}, list_plugins};
}

}  // namespace tenon::cli
