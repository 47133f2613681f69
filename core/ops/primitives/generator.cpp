// The ops that make a tensor from a few numbers: Range and Random.
#include <cmath>

#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

Dim integer_range_length(const RuleContext& context) {
  const Dim start = single_integer(context, 0, "start");
  const Dim limit = single_integer(context, 1, "limit");
  const Dim delta = single_integer(context, 2, "delta");
  if (delta == 0) invalid("delta is zero");
  if (start == 0 && delta == 1 && limit.is_size()) return limit;
  return max(ceil_div(limit - start, delta), 0);
}

Dim real_range_length(const RuleContext& context) {
  require_single(context, 0, "start");
  require_single(context, 1, "limit");
  require_single(context, 2, "delta");
  const auto start = context.known_reals(0);
  const auto limit = context.known_reals(1);
  const auto delta = context.known_reals(2);
  if (!start || !limit || !delta) return Dim::unknown();
  if (delta->front() == 0) invalid("delta is zero");
  const double steps = std::ceil((limit->front() - start->front()) / delta->front());
  if (!(steps < 0x1p62)) {
    invalid("the range from {} to {} by {} has no finite length", start->front(), limit->front(),
            delta->front());
  }
  return static_cast<int64_t>(std::max(steps, 0.0));
}

void range_shapes(RuleContext& context) {
  const bool is_real = sdk::is_float(context.dtype(0));
  context.set_shape(0, {is_real ? real_range_length(context) : integer_range_length(context)});
}

std::optional<Shape> range_elements(RuleContext& context) {
  const Dim start = single_integer(context, 0, "start");
  const Dim delta = single_integer(context, 2, "delta");
  Shape elements;
  for (int64_t i = 0; i < context.output(0).shape[0].value(); ++i) {
    elements.push_back(start + delta * i);
  }
  return elements;
}

void random_types(RuleContext& context) {
  context.require_dtype(0, {TENON_INT64});
  context.attributes().choice("kind", {"uniform", "normal"});
  const DType dtype = dtype_attribute(context.attributes(), "dtype");
  if (!sdk::is_float(dtype)) invalid("dtype is {} but must be a float type", dtype_name(dtype));
  context.set_dtype(0, dtype);
}

void random_shapes(RuleContext& context) {
  context.shape(0, 1, "the shape");
  if (std::optional<Shape> shape = context.integers(0)) context.set_shape(0, std::move(*shape));
}

}  // namespace

void add_generator_ops(Ops& ops) {
  ops.push_back({
      .name = "Range",
      .inputs = {3, 3},
      .defaults = {{"stash_type", DType{TENON_FLOAT32}}},
      .shaping_inputs = inputs_at(0, 1, 2),
      .types =
          [](RuleContext& context) {
            require_number(context, 0);
            context.require_same_dtype({0, 1, 2});
          },
      .shapes = range_shapes,
      .elements = range_elements,
  });
  ops.push_back({
      .name = "Random",
      .defaults = {{"a", 0.0}, {"b", 1.0}, {"dtype", DType{TENON_FLOAT32}}, {"kind", "uniform"}},
      .other_attributes = {"seed"},
      .shaping_inputs = inputs_at(0),
      .random = true,
      .types = random_types,
      .shapes = random_shapes,
  });
}

}  // namespace tenon::core
