// Looks for plugins in folders.
#include "core/registry/registry.hpp"

#include <cstdlib>
#include <filesystem>

#include "core/registry/loader.hpp"
#include "core/system/files.hpp"

namespace tenon::core {

namespace fs = std::filesystem;

namespace {

std::string made_absolute(std::string_view path) {
  std::error_code failure;
  std::string absolute = fs::absolute(path, failure);
  throw_if_out_of_memory(failure);
  return absolute;
}

}  // namespace

Registry::Registry(const PluginSources& sources) {
  for (PluginEntry* entry : sources.entries) admit_linked(entry);
  for (const std::string& file : sources.files) admit_named(file);
  for (const std::string& folder : sources.folders) {
    std::error_code failure;
    if (!fs::is_directory(folder, failure)) {
      fail(TENON_ERROR_FILE, "the plugin folder \"{}\" does not exist or is no folder", folder);
    }
    search(made_absolute(folder));
  }
  for (PluginEntry* entry : linked_plugins()) admit_linked(entry);
  if (sources.discover) discover();
}

void Registry::admit_named(const std::string& file) {
  try {
    admit(load_plugin(made_absolute(file)));
  } catch (const Error& error) {
    fail(error.status(), "the plugin \"{}\" cannot be used: {}", file, error.what());
  }
}

void Registry::admit_linked(PluginEntry* entry) {
  try {
    admit(enter_plugin(entry));
  } catch (const Error& error) {
    fail(error.status(), "a plugin that is linked in cannot be used: {}", error.what());
  }
}

void Registry::discover() {
  const char* listed = secure_getenv("TENON_PLUGIN_PATH");
  // An empty entry would mean the working directory, which is never searched unasked.
  for (const std::string_view folder : fields_of(listed == nullptr ? "" : listed, ':')) {
    search(made_absolute(folder));
  }
  if (const std::string own = own_folder(); !own.empty()) search(own + "/tenon");
}

void Registry::search(const std::string& folder) {
  const std::string normal = fs::path(folder).lexically_normal();
  if (std::find(folders_.begin(), folders_.end(), normal) != folders_.end()) return;
  folders_.push_back(normal);

  std::error_code failure;
  // Sorted, so that ties break the same way on every run.
  const std::vector<std::string> paths = list_folder(normal, ".so", failure);
  if (failure && failure != std::errc::no_such_file_or_directory) {
    skipped_.push_back({normal, "the folder cannot be read: " + failure.message()});
  }
  for (const std::string& path : paths) {
    try {
      admit(load_plugin(path));
    } catch (const Error& error) {
      if (error.status() == TENON_ERROR_OUT_OF_MEMORY)
        fail(error.status(), "{}: {}", path, error.what());
      skipped_.push_back({path, error.what()});
    }
  }
}

void Registry::admit(const Plugin& plugin) {
  if (std::find(plugins_.begin(), plugins_.end(), &plugin) != plugins_.end()) return;
  plugins_.push_back(&plugin);
  for (const Backend& backend : plugin.backends) {
    if (const Backend* first = find_backend(backend.name)) {
      skipped_.push_back(
          {plugin.path, fmt::format("its backend \"{}\" is shadowed by the one in {}", backend.name,
                                    first->plugin->path)});
    } else {
      backends_.push_back(&backend);
    }
  }
}

const Backend* Registry::find_backend(std::string_view name) const {
  for (const Backend* backend : backends_) {
    if (backend->name == name) return backend;
  }
  return nullptr;
}

const Op* Registry::find_op(std::string_view name) const {
  // No ONNX op can say all that these can.
  for (const std::string_view op : {"Conv", "MatMul", "ScaledAttention"}) {
    if (name == sdk::text("ai.tenon::", op)) return find_builtin_op(op);
  }
  for (const Plugin* plugin : plugins_) {
    for (const Op& op : plugin->ops) {
      if (op.name == name) return &op;
    }
  }
  return nullptr;
}

void Registry::check_option(std::string_view option) const {
  const size_t dot = option.find('.');
  const Backend* backend = find_backend(option.substr(0, dot));
  if (backend == nullptr) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "the option {} is for a backend that was not found", option);
  }
  const std::string listed = "," + backend->options + ",";
  if (backend->options.empty() ||
      listed.find(sdk::text(",", option.substr(dot + 1), ",")) == std::string::npos) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "there is no option {}; the backend has {}", option,
         backend->options.empty() ? "none" : backend->options);
  }
}

std::string Registry::describe_search() const {
  std::string text = folders_.empty() ? "Discovery is off." : "Plugins were looked for in:";
  for (const std::string& folder : folders_) text += "\n  " + folder;
  for (const Skipped& entry : skipped_) {
    text += fmt::format("\n{} was skipped: {}", entry.path, entry.reason);
  }
  return text + "\nName others with --plugin, --plugin-dir or TENON_PLUGIN_PATH.";
}

}  // namespace tenon::core
