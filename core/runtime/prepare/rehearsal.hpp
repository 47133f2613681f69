// Times a kernel on made-up data at the hint shapes.
#pragma once

#include <list>

#include "core/environment/device.hpp"
#include "core/raster/region.hpp"
#include "core/runtime/prepare/kernel.hpp"

namespace tenon::core {

/// What a data movement copies to its first output, at the hint shapes.
Regions hint_regions(const Node& node);

/// A scheduled node's operands: its real small constants, since they may be indices or shapes, and
/// zeros for the rest.
class Rehearsal {
 public:
  /// A kernel that is ready to run on them.
  struct Trial {
    std::unique_ptr<Kernel> kernel;
    Kernel::State state;
    size_t scratch_size;
  };

  explicit Rehearsal(const Node& node);

  Trial resize(std::unique_ptr<Kernel> kernel);

  /// The least of several samples, in seconds.
  double time(const Trial& trial, int samples);

 private:
  struct Operand {
    Dims dims;
    Memory memory;
    tenon_tensor tensor;
    bool is_constant;
  };

  const tenon_tensor* add(const Value& value);
  double sample_host(const Kernel& kernel, const Kernel::State& state, tenon_run_context& context);
  double time_on_device(const Kernel& kernel, const Kernel::State& state,
                        tenon_run_context& context, int samples);

  const Device* device_;
  size_t input_count_;
  std::list<Operand> operands_;
  std::vector<const tenon_tensor*> pointers_;
  Regions regions_;  ///< for a Raster kernel
  Memory flush_;
  Queues queues_;
};

}  // namespace tenon::core
