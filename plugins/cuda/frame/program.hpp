// One kernel's source, compiled by NVRTC or loaded from the host's store.
#pragma once

#include <tenon/sdk/environment.hpp>

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "cuda/frame/driver.hpp"

namespace tenon::cuda {

class Context;

/// Any thread.
class Program {
 public:
  /// A fingerprint of all that the compiler is given. The host adds the device to it.
  static std::string key_of(const char* name, const std::string& source);

  Program(const Context& context, std::string key, std::string name, std::string source);

  const std::string& key() const { return key_; }
  int capability() const;
  bool is_built() const { return function_.load() != nullptr; }

  /// Loads the stored binary, or else compiles, unless that is done. The store is left with the
  /// binary in every case.
  void build(const sdk::Environment& environment);

  /// Builds the program, or waits for the thread that is doing so.
  CUfunction function(const sdk::Environment& environment) {
    if (!is_built()) build(environment);
    return function_.load();
  }

 private:
  CUresult load(std::span<const std::byte> binary);

  const Context* context_;
  std::string key_;
  std::string name_;
  std::mutex mutex_;
  std::string source_;             ///< until it is built
  std::vector<std::byte> binary_;  ///< from then on
  std::atomic<CUfunction> function_ = nullptr;
};

}  // namespace tenon::cuda
