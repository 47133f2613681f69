// One model's hold on a device: its options, its memory, its programs and its cost estimates.
#pragma once

#include <tenon/sdk/environment.hpp>

#include <span>
#include <string>

#include "opencl/frame/hardware.hpp"

namespace tenon::opencl {

class Context;

/// A kernel finds it with `environment.device<Device>()`. Any thread.
class Device {
 public:
  class Queue;

  static constexpr const char* option_keys = "device,transfers,build_options,recipe";

  explicit Device(const sdk::Environment& environment);

  const Hardware& hardware() const { return *hardware_; }
  Context& context() const { return *context_; }
  std::string description() const { return hardware_->description; }

  /// Every dense tensor can be read as float4. The driver aligns the buffers themselves to more.
  static size_t alignment() { return 16; }

  void* allocate(size_t size) const;
  static void release(void* memory) noexcept;

  /// A read-only buffer that starts with a copy of `bytes`: packed weights, or a table.
  Buffer upload(std::span<const std::byte> bytes) const;

  /// Owned by the cache.
  cl_program program(const sdk::Environment& environment, const char* name,
                     const std::string& source) const;

  /// The estimated nanoseconds of one launch that does this arithmetic and moves these bytes.
  double cost(double flops, double bytes) const;

 private:
  const Hardware* hardware_;
  Context* context_;
  bool maps_memory_;
  std::string build_options_;
};

}  // namespace tenon::opencl
