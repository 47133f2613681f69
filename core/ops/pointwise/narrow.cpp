// Widen and Narrow, and conversions that are made of those and an expression.
#include "core/ops/pointwise/narrow.hpp"

#include "core/ops/pointwise/pointwise.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core {
namespace {

void widen_types(RuleContext& context) {
  if (!sdk::is_narrow(context.dtype(0))) {
    invalid("input 0 is {} but must be of a narrow type", dtype_name(context.dtype(0)));
  }
  context.set_dtype(0, TENON_FLOAT32);
}

void narrow_types(RuleContext& context) {
  context.require_dtype(0, {TENON_FLOAT32, TENON_FLOAT64});
  context.attributes().flag("saturate");
  context.attributes().choice("round_mode", {"up", "down", "nearest"});
  const DType to = stored_dtype_attribute(context.attributes(), "to");
  if (!sdk::is_narrow(to)) invalid("{} is not a narrow type", dtype_name(to));
  context.set_dtype(0, to);
}

void keep_input_shape(RuleContext& context) {
  context.set_shape(0, context.shape(0));
}

}  // namespace

void add_narrow_ops(Ops& ops) {
  ops.push_back(
      {.name = "Widen", .takes_narrow = true, .types = widen_types, .shapes = keep_input_shape});
  ops.push_back({.name = "Narrow",
                 .defaults = {{"saturate", 1}, {"round_mode", "up"}},
                 .other_attributes = {"to"},
                 .takes_narrow = true,
                 .types = narrow_types,
                 .shapes = keep_input_shape});
}

Term add_widened(Builder& builder, const Term& x) {
  return x.present() && sdk::is_narrow(x.dtype()) ? builder.add("Widen", {x.value()}) : x;
}

ValuePtr add_conversion(Builder& builder, const Term& x, DType to, const Attributes& attributes) {
  if (x.dtype() == to) return compute(builder, x);
  Term wide = add_widened(builder, x);
  // Between integers the low bits are kept, where a float would saturate. One side has under 8.
  const bool wraps = sdk::is_integer(x.dtype()) && sdk::is_integer(to);
  if (wraps && (sdk::is_narrow(x.dtype()) || sdk::is_narrow(to))) wide = cast(wide, TENON_INT8);
  if (!sdk::is_narrow(to)) return compute(builder, cast(wide, to));

  const bool fits_float = wide.dtype() == TENON_FLOAT32 || sdk::byte_size(wide.dtype()) < 4;
  Attributes rounding = {{"to", to}};
  for (const std::string_view name : {"saturate", "round_mode"}) {
    if (const Attribute* given = attributes.find(name)) rounding.set(*given);
  }
  const ValuePtr real = compute(builder, cast(wide, fits_float ? TENON_FLOAT32 : TENON_FLOAT64));
  return builder.add("Narrow", {real}, std::move(rounding));
}

DType stored_dtype_attribute(const Attributes& attributes, std::string_view name) {
  const int64_t number = attributes.integer(name);
  const auto dtype = static_cast<DType>(number);
  return dtype == number && sdk::is_narrow(dtype) ? dtype : dtype_attribute(attributes, name);
}

}  // namespace tenon::core
