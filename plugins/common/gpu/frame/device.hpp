// What the shared GPU kernels need from a plugin: limits, a compiler, constant memory and launches.
#pragma once

#include <tenon/sdk/context.hpp>
#include <tenon/sdk/node.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace tenon::gpu {

/// Up to three sizes; the rest are 1.
struct Extent {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;

  int64_t volume() const { return x * y * z; }
};

struct Limits {
  bool is_gpu = true;
  bool has_float64 = true;
  int64_t compute_units = 1;
  double gigahertz = 1;
  int64_t group_size = 1;  ///< the most work-items in a group
  Extent group_extents;
  int64_t local_bytes = 0;  ///< that one group may declare
  int64_t image_width = 0;  ///< the largest 2-D image, in pixels; 0 without images
  int64_t image_height = 0;

  // For estimates.
  double launch_nanoseconds = 0;
  double flops_per_nanosecond = 1;
  double bytes_per_nanosecond = 1;
};

/// Owns read-only device memory, and points at what a kernel's parameter takes: a cl_mem or a
/// device address.
using Memory = std::shared_ptr<void>;

/// As checked_index in prelude.cl writes it. It starts as zeros.
struct Fault {
  int64_t index;
  int64_t size;
  int32_t is_set;

  /// Fails the run, if a kernel has met a bad index.
  void throw_if_set() const;
};

/// Never empty.
struct Grid {
  Extent groups;
  Extent group_size;
};

struct Parameter {
  uint32_t size;  ///< in bytes
  bool is_fixed;  ///< its value is the same at every enqueue
};

/// A compiled kernel function, for the use of one Launch.
class Function {
 public:
  virtual ~Function() = default;

  /// The most work-items that a group can have, which may be below the device's limit.
  virtual int64_t group_limit() const = 0;

  /// `values[i]` points at the bytes of parameter i, until this returns. The parameters are the
  /// same at every call. Any thread; must not allocate.
  virtual void enqueue(const sdk::RunContext& context, const Grid& grid,
                       std::span<const Parameter> parameters, void** values) const = 0;
};

/// The first base of a plugin's device class, so that `environment.device<gpu::Device>()` finds it.
/// Any thread.
class Device {
 public:
  /// Dense tensors start at a multiple of this, so they can be read as float4.
  static constexpr size_t least_alignment = 16;

  virtual ~Device() = default;

  /// The backend's name, for messages. It must have the options `recipe`, `variant` and `indices`.
  virtual const char* backend() const = 0;
  virtual const Limits& limits() const = 0;

  /// Finds or builds the kernel `name`. Before `source` the plugin puts sdk::source_preamble and
  /// its dialect, which prelude.cl describes.
  virtual std::unique_ptr<Function> compile(const sdk::Environment& environment, const char* name,
                                            const std::string& source) const = 0;

  /// A copy of `bytes`, which may be empty: packed weights, or a table.
  virtual Memory upload(std::span<const std::byte> bytes) const = 0;

  /// A copy of pixels of four float32 or float16 values, within the limits for images.
  virtual Memory upload_image(tenon_dtype dtype, Extent size, const void* pixels) const;

  /// The queue's Fault in device memory. The queue reads it when the run ends.
  virtual void* fault_memory(const sdk::RunContext& context) const = 0;

  /// Whether the options give this convolution to a kernel of the plugin's own. The shared ones
  /// then decline it, since they might win by sparing a change of format.
  virtual bool reserves_convolution(const sdk::Node& /*node*/) const { return false; }

  /// The estimated nanoseconds of one launch that does this arithmetic and moves these bytes.
  double cost(double flops, double bytes) const;
};

}  // namespace tenon::gpu
