// The memory that a kernel works in, the host's or a device's, and guarded blocks of it.
#pragma once

#include <tenon/ext/device.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "cli/failure.hpp"

namespace tenon::cli {

using Bytes = std::vector<std::byte>;

/// A kernel broke its contract. The status tells this from a kernel's refusal of bad input.
template <class... Args>
[[noreturn]] void breach(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(TENON_ERROR_INTERNAL, fmt::format(format, std::forward<Args>(args)...));
}

/// Calls a plugin's function, and throws if it fails.
template <class Function, class... Args>
void call_plugin(Function function, Args... args) {
  tenon_error error{};
  const tenon_status status = function(args..., &error);
  error.message[sizeof error.message - 1] = '\0';
  if (status != TENON_OK) throw Error(status, error.message);
}

/// Each call waits for its work.
struct Space {
  bool is_host() const { return table == nullptr; }
  Bytes read(void* memory, size_t offset, size_t size) const;
  void write(void* memory, size_t offset, std::span<const std::byte> bytes) const;
  void finish() const;

  const tenon_device* table = nullptr;
  void* device = nullptr;
  void* queue = nullptr;
};

/// Bytes between two margins of a known value. On the host, the second margin is followed by a page
/// that cannot be touched.
class GuardedBlock {
 public:
  /// A multiple of every alignment.
  static constexpr size_t margin = 1024;

  GuardedBlock(const Space& space, std::string name, std::span<const std::byte> contents,
               size_t back_margin, std::byte guard);
  GuardedBlock(const GuardedBlock&) = delete;
  GuardedBlock& operator=(const GuardedBlock&) = delete;
  ~GuardedBlock();

  /// The contents start `margin` bytes into this.
  void* memory() const { return memory_; }
  /// Throws if a margin has changed.
  Bytes contents() const;

 private:
  void release() const;

  Space space_;
  std::string name_;
  size_t size_;
  size_t total_;
  std::byte guard_;
  void* memory_ = nullptr;
  std::span<std::byte> mapping_;  // on the host
};

}  // namespace tenon::cli
