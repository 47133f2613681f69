// What one model lends to its backends: threads, the log and the store.
#pragma once

#include <map>

#include "core/options.hpp"
#include "core/registry/plugin.hpp"
#include "core/store/store.hpp"

namespace tenon::core {

class ThreadPool;

/// Outlives the model's kernels.
class Host {
 public:
  Host(const Options& options, const std::vector<const Backend*>& backends);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  size_t thread_count() const;
  Store& store() { return store_; }
  void log(tenon_log_level level, const std::string& text) const { log_(level, text); }
  const tenon_environment* environment(const Backend& backend) const {
    return &loans_.at(&backend).environment;
  }

 private:
  struct Loan {
    static const Loan& of(const tenon_environment* environment);
    static const void* extension(const tenon_environment* environment, const char* name);

    Host* host;
    const Backend* backend;
    tenon_environment environment;
  };

  Log log_;
  Store store_;
  std::unique_ptr<ThreadPool> pool_;
  std::map<const Backend*, Loan> loans_;
};

/// The part of the store that belongs to a backend: its plugin, that plugin's version, its device.
std::string store_scope(const Backend& backend);

}  // namespace tenon::core
