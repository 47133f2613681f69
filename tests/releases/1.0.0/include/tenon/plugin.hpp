// The C++ way to write a plugin: TENON_PLUGIN, and registration of backends, kernels and ops.
// Header-only, and nothing of it crosses the ABI.
#pragma once

#include <tenon/plugin.h>
#include <tenon/sdk/backend.hpp>
#include <tenon/sdk/context.hpp>
#include <tenon/sdk/device.hpp>
#include <tenon/sdk/format.hpp>
#include <tenon/sdk/kernel.hpp>
#include <tenon/sdk/partition.hpp>
#include <tenon/sdk/store.hpp>

#include <optional>
#include <string>
#include <utility>

namespace tenon::sdk {

/// Written with designated initialisers; tenon_backend says more of each.
struct BackendOptions {
  using Open = std::string (*)();

  tenon_backend_kind kind = TENON_BACKEND_CPU;
  /// Starts the backend and describes its device, or throws with the reason why it cannot start.
  Open open = nullptr;
  /// What users may set as `--option NAME.KEY=VALUE`, with commas between.
  const char* option_keys = nullptr;
  /// The narrowest float type in which it may compute an op of a wider one, if it ever does.
  tenon_dtype precision = TENON_DTYPE_ANY;
};

/// The host remembers a registration that it rejects and reports it, so nothing here returns one.
class Plugin {
 public:
  Plugin(const tenon_host& host, const char* name, const char* version)
      : host_(&host), name_(name) {
    const tenon_plugin_info info{sizeof info, TENON_ABI_MAJOR, TENON_ABI_MINOR, name, version};
    const tenon_status status = host.declare(&host, &info);
    if (status != TENON_OK) fail(status, "the host refused the plugin");
  }

  Backend add_backend(const char* name, const BackendOptions& options = {}) {
    return add(name, options, nullptr);
  }

  /// A backend with memory of its own, which is always on request; device.hpp describes the class.
  template <class Device>
  Backend add_device_backend(const char* name, BackendOptions options = {}) {
    options.kind = TENON_BACKEND_ON_REQUEST;
    return add(name, options, device_extension<Device>);
  }

  /// Adds to a CPU backend with the plugin's own name.
  template <class Kernel>
  void add_kernel(const char* op, tenon_dtype dtype, tenon_format format = TENON_FORMAT_PLAIN,
                  int32_t priority = 0) {
    if (!own_backend_) own_backend_ = add_backend(name_);
    own_backend_->add_kernel<Kernel>(op, dtype, format, priority);
  }

  /// `rule(const ShapeContext&)` states each output. tenon_op explains the last two arguments.
  template <class Rule>
  void define_op(const char* name, Rule rule, uint32_t flags = 0, uint64_t shaping_inputs = 0) {
    // The host keeps the rule for the life of the process.
    auto* kept = new Rule(std::move(rule));
    const tenon_op op{sizeof op, name, flags, shaping_inputs, kept, infer<Rule>};
    if (host_->define_op(host_, &op) != TENON_OK) delete kept;
  }

 private:
  using Open = BackendOptions::Open;

  Backend add(const char* name, const BackendOptions& options,
              decltype(tenon_backend::extension) extension) {
    const tenon_backend backend{.struct_size = sizeof backend,
                                .name = name,
                                .kind = options.kind,
                                .user_data = reinterpret_cast<void*>(options.open),
                                .open = options.open == nullptr ? nullptr : open_backend,
                                .extension = extension,
                                .options = options.option_keys,
                                .precision = options.precision};
    host_->add_backend(host_, &backend);
    return {*host_, name};
  }

  static tenon_status open_backend(void* open, char* device, size_t size, tenon_error* error) {
    return guard(error, [&] { device[reinterpret_cast<Open>(open)().copy(device, size - 1)] = 0; });
  }

  template <class Rule>
  static tenon_status infer(void* rule, const tenon_shape_context* raw, tenon_error* error) {
    return guard(error, [&] { (*static_cast<const Rule*>(rule))(ShapeContext(*raw)); });
  }

  const tenon_host* host_;
  const char* name_;
  std::optional<Backend> own_backend_;
};

}  // namespace tenon::sdk

/// Defines the entry point. The block that follows registers through the Plugin called `plugin`.
#define TENON_PLUGIN(name, version, plugin)                                                \
  static void tenon_register_plugin(::tenon::sdk::Plugin&);                                \
  extern "C" tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) { \
    return ::tenon::sdk::guard(error, [&] {                                                \
      ::tenon::sdk::Plugin registrar(*host, name, version);                                \
      tenon_register_plugin(registrar);                                                    \
    });                                                                                    \
  }                                                                                        \
  static void tenon_register_plugin(                                                       \
      ::tenon::sdk::Plugin& plugin)  // NOLINT(bugprone-macro-parentheses)
