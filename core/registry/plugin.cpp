// The host's side of a plugin's entry point.
#include "core/registry/plugin.hpp"

#include <tenon/ext/device.h>
#include <tenon/ext/partition.h>

#include <array>
#include <utility>

#include "core/graph/own_format.hpp"
#include "core/registry/custom_op.hpp"
#include "core/registry/layer.hpp"
#include "core/system/fork.hpp"

namespace tenon::core {
namespace {

template <class... Arguments>
void require(bool condition, fmt::format_string<const Arguments&...> format,
             const Arguments&... arguments) {
  if (!condition) fail(TENON_ERROR_PLUGIN, format, arguments...);
}

bool is_named(const char* text) {
  return text != nullptr && *text != '\0';
}

void declare(Plugin& plugin, const tenon_plugin_info& info) {
  require(info.abi_major == TENON_ABI_MAJOR,
          "it was built for version {} of the plugin ABI, and this Tenon has version {}",
          info.abi_major, TENON_ABI_MAJOR);
  require(is_named(info.name) && info.version != nullptr, "it gave no name and version");
  plugin.name = info.name;
  plugin.version = info.version;
}

Backend* find_backend(Plugin& plugin, std::string_view name) {
  for (Backend& backend : plugin.backends) {
    if (backend.name == name) return &backend;
  }
  return nullptr;
}

void add_backend(Plugin& plugin, tenon_backend abi) {
  require(is_named(abi.name), "it added a backend with no name");
  require(find_backend(plugin, abi.name) == nullptr, "it added the backend \"{}\" twice", abi.name);
  require(abi.kind >= TENON_BACKEND_CPU && abi.kind <= TENON_BACKEND_LAST_RESORT,
          "its backend \"{}\" has the kind {}, which this Tenon does not know", abi.name, abi.kind);
  const bool has_device = abi.extension && abi.extension(abi.user_data, TENON_EXTENSION_DEVICE);
  require(abi.kind == TENON_BACKEND_ON_REQUEST || !has_device,
          "its backend \"{}\" has a device but is not TENON_BACKEND_ON_REQUEST", abi.name);
  Backend& backend = plugin.backends.emplace_back();
  backend.plugin = &plugin;
  backend.has_device = has_device;
  backend.name = std::exchange(abi.name, nullptr);
  if (abi.options != nullptr) backend.options = std::exchange(abi.options, nullptr);
  backend.abi = abi;
}

void add_creator(Plugin& plugin, const char* backend_name, tenon_creator abi) {
  require(is_named(abi.op), "it added a kernel with no op");
  require(abi.run != nullptr, "its kernel for {} has no run function", abi.op);
  Backend* backend = is_named(backend_name) ? find_backend(plugin, backend_name) : nullptr;
  require(backend != nullptr, "its kernel for {} is for a backend that it has not added", abi.op);

  std::vector<Creator>& creators = backend->creators[abi.op];
  std::string name = is_named(abi.name) ? abi.name : abi.op;
  abi.name = abi.op = nullptr;
  Creator creator{backend, std::move(name), abi};
  require(backend->abi.kind == TENON_BACKEND_ON_REQUEST ||
              !find_extension<tenon_partition>(creator, TENON_EXTENSION_PARTITION).supports,
          "its backend \"{}\" takes partitions but is not TENON_BACKEND_ON_REQUEST", backend->name);
  const auto lower = std::find_if(creators.begin(), creators.end(), [&](const Creator& other) {
    return other.abi.priority < abi.priority;
  });
  creators.insert(lower, std::move(creator));
}

Format add_format(Plugin& plugin, const char* backend_name, const tenon_format_definition& abi) {
  require(is_named(abi.name), "it added a format with no name");
  require(abi.byte_size != nullptr && abi.pack != nullptr && abi.unpack != nullptr,
          "its format \"{}\" lacks one of byte_size, pack and unpack", abi.name);
  Backend* backend = is_named(backend_name) ? find_backend(plugin, backend_name) : nullptr;
  require(backend != nullptr, "its format \"{}\" is for a backend that it has not added", abi.name);
  const std::string name = backend->name + "." + abi.name;
  for (const auto& [number, converter] : backend->converters) {
    require(converter.name != name, "it added the format \"{}\" twice", name);
  }
  const OwnFormat& format = OwnFormat::add(name, abi);
  backend->converters.emplace(format.number(), Creator{backend, name, format.converter()});
  return format.number();
}

void define_op(Plugin& plugin, const tenon_op& abi) {
  require(is_named(abi.name) && std::strstr(abi.name, "::") != nullptr,
          "it defined an op whose name is not of the form \"domain::Name\"");
  require(abi.infer != nullptr, "its op {} has no shape rule", abi.name);
  require((abi.flags & ~uint32_t{TENON_DATA_DEPENDENT | TENON_RANDOM}) == 0,
          "its op {} has the flags {}, which this Tenon does not know", abi.name, abi.flags);
  plugin.ops.push_back(make_custom_op(abi, plugin.name));
}

/// One call of an entry point, and the first fault in it.
struct Registration {
  /// Runs one of the calls above on a struct that the plugin passed.
  template <class Struct, class Call>
  static tenon_status receive(const tenon_host* host, const Struct* given, Call call) {
    auto& self = *static_cast<Registration*>(host->host_data);
    if (self.status != TENON_OK) return self.status;
    self.status = sdk::guard(&self.error, [&] {
      require(given != nullptr, "it passed a null pointer to the host");
      require(given->struct_size > sizeof(size_t), "it passed a struct whose struct_size is {}",
              given->struct_size);
      require(std::is_same_v<Struct, tenon_plugin_info> || !self.plugin->name.empty(),
              "it did not call declare first");
      call(*self.plugin, read_struct(given));
    });
    return self.status;
  }

  Plugin* plugin;
  tenon_status status = TENON_OK;
  tenon_error error{};
};

const void* host_extension(const tenon_host* /*host*/, const char* name) {
  const auto add = [](const tenon_host* host, const char* backend,
                      const tenon_format_definition* definition, tenon_format* format) {
    return Registration::receive(host, definition, [&](Plugin& owner, const auto& abi) {
      require(format != nullptr, "it passed a null pointer to the host");
      *format = add_format(owner, backend, abi);
    });
  };
  static const tenon_formats formats{sizeof formats, add};
  return is_named(name) && std::string_view(name) == TENON_EXTENSION_FORMAT ? &formats : nullptr;
}

}  // namespace

void register_plugin(PluginEntry* entry, Plugin& plugin) {
  Registration registration{&plugin};
  const tenon_host table{
      .struct_size = sizeof table,
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .declare =
          [](const tenon_host* host, const tenon_plugin_info* info) {
            return Registration::receive(host, info, declare);
          },
      .add_backend =
          [](const tenon_host* host, const tenon_backend* backend) {
            return Registration::receive(host, backend, add_backend);
          },
      .add_creator =
          [](const tenon_host* host, const char* backend, const tenon_creator* creator) {
            return Registration::receive(
                host, creator,
                [&](Plugin& owner, const tenon_creator& abi) { add_creator(owner, backend, abi); });
          },
      .define_op = [](const tenon_host* host,
                      const tenon_op* op) { return Registration::receive(host, op, define_op); },
      .host_data = &registration,
      .extension = host_extension};
  tenon_error error{};
  PluginLayer* const layer = plugin_layer;
  const tenon_status status =
      layer ? layer(plugin.path.c_str(), entry, &table, &error) : entry(&table, &error);
  if (registration.status == TENON_ERROR_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == TENON_ERROR_OUT_OF_MEMORY)
    fail(status, "its entry point failed: {}", message_of(error));
  require(registration.status == TENON_OK, "{}", message_of(registration.error));
  require(status == TENON_OK, "its entry point failed: {}", message_of(error));
  require(!plugin.name.empty(), "its entry point did not call declare");
}

std::string message_of(const tenon_error& error) {
  const std::string message(error.message, strnlen(error.message, sizeof error.message));
  return message.empty() ? "no reason was given" : message;
}

Error plugin_failure(tenon_status status, const tenon_error& error, std::string_view culprit) {
  const bool is_known = status > TENON_OK && status <= TENON_ERROR_LIMIT;
  return {is_known ? status : tenon_status{TENON_ERROR_PLUGIN},
          fmt::format("{} ({})", message_of(error), culprit)};
}

const std::string& Backend::device() const {
  // A driver may take long to start, and no child uses it anyway.
  std::optional<ForkDelay> delay;
  if (!has_device) delay.emplace();
  if (has_device && device_generation_ == 0) device_generation_ = fork_generation();
  refuse_if_inherited();
  const std::lock_guard lock(mutex_);
  if (!is_open_.has_value()) open();
  if (is_open_ != true) {
    fail(TENON_ERROR_NO_BACKEND, "the backend \"{}\" cannot start: {}", name, device_or_failure_);
  }
  return device_or_failure_;
}

/// A lack of memory may pass, so it is the one failure that is not remembered.
void Backend::open() const {
  std::array<char, 256> line{};
  tenon_error error{};
  const tenon_status status = abi.open == nullptr
                                  ? TENON_OK
                                  : abi.open(abi.user_data, line.data(), line.size() - 1, &error);
  if (status == TENON_ERROR_OUT_OF_MEMORY) throw failure(status, error);
  if (status == TENON_OK) {
    device_or_failure_ = line[0] != '\0' ? line.data() : "CPU";
  } else {
    device_or_failure_ = message_of(error);
    if (name != plugin->name) device_or_failure_ += fmt::format(" (plugin {})", plugin->name);
  }
  is_open_ = status == TENON_OK;
}

bool Backend::is_inherited() const {
  const uint32_t generation = device_generation_.load(std::memory_order_relaxed);
  return generation != 0 && generation != fork_generation();
}

void Backend::refuse_if_inherited() const {
  if (!is_inherited()) return;
  fail(TENON_ERROR_NO_BACKEND,
       "the backend \"{}\" was started before this process was forked, and its device does not "
       "survive that; fork first, or start the process with spawn or exec",
       name);
}

std::string Backend::describe() const {
  return "backend " + name + (name == plugin->name ? "" : " of the plugin " + plugin->name);
}

Error Backend::failure(tenon_status status, const tenon_error& error) const {
  return plugin_failure(status, error, describe());
}

std::span<const Creator> Backend::creators_for(std::string_view op) const {
  const auto found = creators.find(op);
  return found == creators.end() ? std::span<const Creator>() : found->second;
}

}  // namespace tenon::core
