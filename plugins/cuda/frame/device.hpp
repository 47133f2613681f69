// One model's hold on a GPU: its options, its memory and its programs.
#pragma once

#include <utility>

#include "common/gpu/frame/device.hpp"
#include "cuda/frame/builders.hpp"
#include "cuda/frame/context.hpp"

namespace tenon::cuda {

inline constexpr const char* backend_name = "cuda";

/// The text of a .cu file under plugins/cuda, for gpu::Source::file. See EmbedFiles.cmake.
std::string_view embedded_file(std::string_view path);

/// A handle of its memory is an address. Any thread.
class Device final : public gpu::Device {
 public:
  class Queue;

  static constexpr const char* option_keys =
      "device,tf32,algorithm,graphs,overlap,recipe,variant,indices";

  explicit Device(const sdk::Environment& environment);

  /// For a `consider`, which is given the base.
  static const Device& of(const gpu::Device& base) { return static_cast<const Device&>(base); }

  const Hardware& hardware() const { return context_->hardware(); }
  Context& context() const { return *context_; }
  /// Whether float32 products may round their factors to TF32.
  bool allows_tf32() const { return allows_tf32_; }
  /// The one way in which the user wants dense ops to run; empty if there is none.
  const std::string& algorithm() const { return algorithm_; }
  /// Whether the user wants products and convolutions left to the portable kernels.
  bool wants_portable() const { return wants_portable_; }
  bool overlaps_launches() const { return overlaps_launches_; }

  std::string description() const;
  static size_t alignment() { return least_alignment; }
  std::pair<int32_t, int32_t> dlpack_device() const;

  void* allocate(size_t size) const;
  void release(void* memory) const noexcept;
  void check_memory(void* memory, size_t offset, size_t size) const;

  const char* backend() const override { return backend_name; }
  const gpu::Limits& limits() const override { return hardware().limits; }
  std::unique_ptr<gpu::Function> compile(const sdk::Environment& environment, const char* name,
                                         const std::string& source) const override;
  gpu::Memory upload(std::span<const std::byte> bytes) const override;
  void* fault_memory(const sdk::RunContext& context) const override;
  bool reserves_convolution(const sdk::Node& node) const override;

 private:
  Context* context_;
  bool allows_tf32_;
  std::string algorithm_;
  bool wants_portable_;
  bool records_;
  bool overlaps_launches_;
  mutable Builders builders_;
};

}  // namespace tenon::cuda
