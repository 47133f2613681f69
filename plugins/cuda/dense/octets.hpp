// The host's side of octets.cu: its source, and expressions that are computed eight lanes at once.
//
// Unlike gpu::Epilogue, loading an expression's operands is a step of its own, so that a kernel can
// start it early. The kernel's parameters end with OPERAND_PARAMETERS, and it writes
//
//   const Operands operands = LOAD_OPERANDS(index, channel);
//   const Floats result = apply_expression(sums, operands);
//
// `index` is the octet's place in output 0, whose channels are its last axis in memory and a
// multiple of 8. PREFETCH_OPERANDS(index) only brings the large operands into the L2 cache.
#pragma once

#include <optional>

#include "common/gpu/frame/launch.hpp"

namespace tenon::cuda {

inline constexpr int64_t octet = 8;

constexpr bool is_narrow_float(tenon_dtype dtype) {
  return dtype == TENON_FLOAT16 || dtype == TENON_BFLOAT16;
}

constexpr bool has_octets(tenon_dtype dtype) {
  return dtype == TENON_FLOAT32 || is_narrow_float(dtype);
}

/// Defines T as `dtype`, and adds access.cu, instructions.cu and octets.cu.
gpu::Source with_octets(gpu::Source source, tenon_dtype dtype);

/// An expression at one set of shapes.
class OctetExpression {
 public:
  /// An empty expression changes nothing. `bias` is an input that has a value for each channel,
  /// which is added first. A negative axis counts from the end.
  OctetExpression(sdk::Expression expression, const sdk::Operands& operands, int64_t channel_axis,
                  std::optional<size_t> bias = {});

  std::string code() const;
  void add_arguments(gpu::Launch& launch) const;

 private:
  enum class Access : uint8_t {
    whole,     ///< it lies as the output does
    channels,  ///< it has a value for each channel
    octets,    ///< it is broadcast, but each octet lies together
    elements
  };

  struct Input {
    size_t number;
    tenon_dtype dtype;
    Access access;
    std::vector<gpu::WalkAxis> walk;

    bool has_walk() const { return access == Access::octets || access == Access::elements; }
    std::string name() const { return sdk::text("operand", number); }
    std::string type() const;
    std::string load() const;
  };

  std::string function() const;

  std::vector<tenon_instruction> instructions_;
  std::vector<Input> inputs_;  ///< the bias is the first
  bool has_bias_;
};

}  // namespace tenon::cuda
