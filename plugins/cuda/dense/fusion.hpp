// Divides an epilogue between a library, which takes what it can of
//
//   activation(result + bias + residual)
//
// and a generated kernel that does the rest afterwards, in place.
#pragma once

#include <optional>

#include "common/gpu/frame/launch.hpp"

namespace tenon::cuda {

enum class Activation : uint8_t { none, relu, gelu };

class Fusion {
 public:
  /// Gives the library nothing. `bias` is the op's own, and the channels are output 0's last axis
  /// in memory; `channel_axis` is that axis, unless the output has none for them.
  Fusion(sdk::Expression epilogue, std::optional<size_t> bias, std::optional<int64_t> channel_axis);

  /// Gives a library as much as it can take, where `known` is the activation that it has.
  Fusion widest(const sdk::Operands& operands, Activation known) const;

  /// The library's share: inputs by their numbers, and the activation.
  std::optional<size_t> bias() const { return bias_; }
  std::optional<size_t> residual() const { return residual_; }
  Activation activation() const { return activation_; }
  /// That share, as in "+bias+relu".
  std::string name() const;

  /// The kernel for the rest, if there is any. Without `has_sums`, the op's result is taken as 0.
  gpu::Launches finish(const sdk::ResizeContext& context, bool has_sums = true) const;

 private:
  /// Whether the library takes this instruction, which reads the value at `taken_`.
  bool take(const tenon_instruction& instruction, const sdk::Operands& operands, Activation known);
  bool take_addend(const tenon_instruction& addend, const sdk::Operands& operands);

  std::vector<tenon_instruction> epilogue_;
  std::optional<int64_t> channel_axis_;
  std::optional<size_t> remaining_bias_;
  int32_t taken_ = 0;  ///< the instruction whose value the library gives
  std::optional<size_t> bias_;
  std::optional<size_t> residual_;
  Activation activation_ = Activation::none;
};

}  // namespace tenon::cuda
