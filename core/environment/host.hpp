// What one model lends to its backends: threads, the log, options, the store and their devices.
#pragma once

#include <tenon/ext/store.h>

#include <map>

#include "core/options.hpp"
#include "core/registry/plugin.hpp"
#include "core/store/store.hpp"

namespace tenon::core {

class Device;

/// Outlives the model's kernels.
class Host {
 public:
  /// Opens the devices of the tiers' backends.
  Host(const Options& options, const std::vector<std::vector<const Backend*>>& tiers);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  size_t thread_count() const;
  Store& store() { return store_; }
  void log(tenon_log_level level, const std::string& text) const { log_(level, text); }
  const tenon_environment* environment(const Backend& backend) const {
    return &loans_.at(&backend).environment;
  }

  /// Null for a backend that works in host memory.
  const Device* device(const Backend& backend) const { return loans_.at(&backend).device.get(); }
  bool has_devices() const;
  const Device* find_device(std::string_view backend) const;
  /// The part of the store that belongs to a backend: its plugin, that plugin's version, its
  /// device.
  std::string store_scope(const Backend& backend) const;

 private:
  struct Loan {
    static const Loan& of(const tenon_environment* environment);
    static const void* extension(const tenon_environment* environment, const char* name);
    static const char* option(const tenon_environment* environment, const char* key);

    Host* host;
    const Backend* backend;
    tenon_environment environment;
    std::map<std::string, std::string, std::less<>> options;
    std::unique_ptr<Device> device;  // last, since it may ask for options as it closes
  };

  struct StoreCalls;

  static const tenon_store& store_table();
  void lend(const Backend& backend, const Options& options, size_t& spaces);

  Log log_;
  Store store_;
  std::shared_ptr<Pool> pool_;
  std::map<const Backend*, Loan> loans_;
};

}  // namespace tenon::core
