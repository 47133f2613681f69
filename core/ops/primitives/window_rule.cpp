// ONNX's formulas for the outputs of convolutions and pools.
#include "core/ops/primitives/window_rule.hpp"

#include "core/ops/primitives/checks.hpp"

namespace tenon::core {

const Dims& spatial_attribute(const RuleContext& context, std::string_view name,
                              size_t spatial_rank, int64_t least, size_t per_axis) {
  const Dims& values = context.attributes().integers(name);
  if (!values.empty() && values.size() != spatial_rank * per_axis) {
    invalid("{} has {} values but the input has {} spatial axes{}", name, values.size(),
            spatial_rank, per_axis == 1 ? "" : ", which take two each");
  }
  for (const int64_t value : values) checked_count(value, least, name);
  return values;
}

WindowRule::WindowRule(const RuleContext& context, size_t spatial_rank)
    : strides_(spatial_attribute(context, "strides", spatial_rank, 1)),
      dilations_(spatial_attribute(context, "dilations", spatial_rank, 1)),
      pads_(spatial_attribute(context, "pads", spatial_rank, 0, 2)),
      auto_pad_(static_cast<AutoPad>(context.attributes().choice(
          "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}))) {}

int64_t WindowRule::pad(size_t axis, bool at_end) const {
  if (pads_.empty() || auto_pad_ != AutoPad::not_set) return 0;
  return pads_[at_end ? axis + pads_.size() / 2 : axis];
}

Dim WindowRule::span(size_t axis, Dim kernel) const {
  checked_count(kernel.value_or(1), 1, "the kernel's size");
  return (kernel - 1) * (dilations_.empty() ? 1 : dilations_[axis]) + 1;
}

Dim WindowRule::positions(size_t axis, Dim input, Dim kernel, bool ceil_mode) const {
  const Dim window = span(axis, kernel);
  if (is_same()) return ceil_div(input, stride(axis));
  const Dim before_end = input + pad(axis, false);
  const Dim padded = before_end + pad(axis, true);
  Dim count = floor_div(padded - window, stride(axis)) + 1;
  if (ceil_mode && auto_pad_ == AutoPad::not_set) {
    // A last window may hang over the end, but none may start in the padding there.
    count = min(ceil_div(padded - window, stride(axis)) + 1, ceil_div(before_end, stride(axis)));
  }
  if (count.value_or(1) < 1) {
    invalid("the window spans {} elements of spatial axis {}, which has {} with its padding",
            to_string({window}), axis, to_string({padded}));
  }
  return count;
}

Dim WindowRule::coverage(size_t axis, Dim input, Dim kernel, int64_t output_padding) const {
  const Dim window = span(axis, kernel);
  if (is_same()) return input * stride(axis);
  return (input - 1) * stride(axis) + window + output_padding - pad(axis, false) - pad(axis, true);
}

}  // namespace tenon::core
