// Memory for packed weights.
#pragma once

#include <cstddef>
#include <memory>

namespace tenon::common {

/// Zeroed floats, aligned to a cache line. Buffers lie side by side in huge pages where the system
/// has them: weights then stream with few TLB misses and fill every set of the L2 cache evenly.
class WeightBuffer {
 public:
  WeightBuffer() = default;
  explicit WeightBuffer(size_t count);

  float* data() const { return floats_.get(); }

 private:
  std::shared_ptr<float> floats_;
};

}  // namespace tenon::common
