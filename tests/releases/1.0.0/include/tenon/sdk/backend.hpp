// A backend while its plugin registers kernels with it.
#pragma once

#include <tenon/plugin.h>
#include <tenon/sdk/kernel.hpp>

#include <string>
#include <utility>

namespace tenon::sdk {

/// A named set of kernels, which users pick with `--backends`.
class Backend {
 public:
  Backend(const tenon_host& host, std::string name) : host_(&host), name_(std::move(name)) {}

  const tenon_host& host() const { return *host_; }
  const std::string& name() const { return name_; }

  /// kernel.hpp describes the class.
  template <class Kernel>
  void add_kernel(const char* op, tenon_dtype dtype, tenon_format format = TENON_FORMAT_PLAIN,
                  int32_t priority = 0) {
    const tenon_creator creator = make_creator<Kernel>(op, dtype, format, priority);
    host_->add_creator(host_, name_.c_str(), &creator);
  }

 private:
  const tenon_host* host_;
  std::string name_;
};

}  // namespace tenon::sdk
