// The host's store, which keeps what is costly to make.
#pragma once

#include <tenon/ext/store.h>
#include <tenon/sdk/environment.hpp>

#include <span>
#include <string>

namespace tenon::sdk {

class Store {
 public:
  explicit Store(const Environment& environment)
      : environment_(&environment.abi()),
        table_(static_cast<const tenon_store*>(
            environment_->extension(environment_, TENON_EXTENSION_STORE))) {}

  /// What is kept under a key, valid while the model lives; empty if nothing is.
  std::span<const std::byte> find(const std::string& key) const {
    size_t size = 0;
    const void* bytes =
        table_ == nullptr ? nullptr : table_->find(environment_, key.c_str(), &size);
    return {static_cast<const std::byte*>(bytes), size};
  }

  /// Copies the bytes, which may be kept for later processes.
  void put(const std::string& key, std::span<const std::byte> bytes) const {
    if (table_ != nullptr) table_->put(environment_, key.c_str(), bytes.data(), bytes.size());
  }

 private:
  const tenon_environment* environment_;
  const tenon_store* table_;
};

}  // namespace tenon::sdk
