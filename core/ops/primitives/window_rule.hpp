// The attributes of a sliding window, checked, and the sizes that they lead to.
#pragma once

#include "core/ops/op.hpp"

namespace tenon::core {

/// A list attribute with `per_axis` values for each spatial axis, none below `least`. It is empty
/// if it is absent.
const Dims& spatial_attribute(const RuleContext& context, std::string_view name,
                              size_t spatial_rank, int64_t least, size_t per_axis = 1);

/// Lives no longer than the node.
class WindowRule {
 public:
  WindowRule(const RuleContext& context, size_t spatial_rank);

  /// How many windows fit along a spatial axis; throws if none does.
  Dim positions(size_t axis, Dim input, Dim kernel, bool ceil_mode = false) const;

  /// The length that windows cover when each input places one.
  Dim coverage(size_t axis, Dim input, Dim kernel, int64_t output_padding) const;

 private:
  enum class AutoPad : uint8_t { not_set, valid, same_upper, same_lower };

  bool is_same() const { return auto_pad_ >= AutoPad::same_upper; }
  int64_t stride(size_t axis) const { return strides_.empty() ? 1 : strides_[axis]; }
  int64_t pad(size_t axis, bool at_end) const;
  Dim span(size_t axis, Dim kernel) const;

  std::span<const int64_t> strides_;
  std::span<const int64_t> dilations_;
  std::span<const int64_t> pads_;
  AutoPad auto_pad_;
};

}  // namespace tenon::core
