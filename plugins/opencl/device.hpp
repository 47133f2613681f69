// One model's hold on a device: its options, its memory and its programs.
#pragma once

#include <tenon/sdk/environment.hpp>

#include <span>
#include <string>

#include "common/gpu/frame/device.hpp"
#include "opencl/hardware.hpp"

namespace tenon::opencl {

class Context;

inline constexpr const char* backend_name = "opencl";

/// Any thread.
class Device final : public gpu::Device {
 public:
  class Queue;

  static constexpr const char* option_keys =
      "device,transfers,build_options,recipe,variant,indices";

  explicit Device(const sdk::Environment& environment);

  std::string description() const { return hardware_->description; }

  /// The driver aligns the buffers themselves to more.
  static size_t alignment() { return least_alignment; }

  void* allocate(size_t size) const;
  static void release(void* memory) noexcept;

  const char* backend() const override { return backend_name; }
  const gpu::Limits& limits() const override { return hardware_->limits; }
  std::unique_ptr<gpu::Function> compile(const sdk::Environment& environment, const char* name,
                                         const std::string& source) const override;
  gpu::Memory upload(std::span<const std::byte> bytes) const override;
  gpu::Memory upload_image(tenon_dtype dtype, gpu::Extent size, const void* pixels) const override;
  void* fault_memory(const sdk::RunContext& context) const override;

 private:
  const Hardware* hardware_;
  Context* context_;
  bool maps_memory_;
  std::string build_options_;
};

}  // namespace tenon::opencl
