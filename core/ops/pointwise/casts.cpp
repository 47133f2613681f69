// Changes of dtype.
#include "core/ops/pointwise/narrow.hpp"
#include "core/ops/pointwise/pointwise.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core {
namespace {

Term convert(const Terms& x, const Attributes& attributes) {
  return cast(x[0], dtype_attribute(attributes, "to"));
}

Term reinterpret(const Terms& x, const Attributes& attributes) {
  const DType from = x[0].dtype();
  const DType to = dtype_attribute(attributes, "to");
  if (sdk::byte_size(from) != sdk::byte_size(to)) {
    invalid("{} and {} differ in size", dtype_name(from), dtype_name(to));
  }
  // A bool must hold 0 or 1, whatever the byte that it comes from.
  return to == TENON_BOOL || from == to ? cast(x[0], to) : Term(TENON_OP_BITCAST, to, x);
}

/// Only the second input's dtype matters, so no graph should wait for its elements.
Values lower_cast_like(Builder& builder, const Node& node) {
  Attributes attributes = node.attributes;
  attributes.set({"to", node.inputs[1]->dtype()});
  return {builder.add("Cast", {node.inputs[0]}, std::move(attributes))};
}

/// A pointwise op, except where a side is narrow.
Op cast_op(const Attributes& rounding) {
  Op op = pointwise_op("Cast", {1, 1}, Domain::any, convert, rounding);
  op.other_attributes = {"to"};
  op.takes_narrow = true;
  op.types = [](RuleContext& context) {
    context.set_dtype(0, stored_dtype_attribute(context.attributes(), "to"));
  };
  op.elements = [follow = op.elements](RuleContext& context) {
    const bool is_narrow =
        sdk::is_narrow(context.dtype(0)) || sdk::is_narrow(context.output(0).dtype);
    return is_narrow ? std::nullopt : follow(context);
  };
  op.lower = [](Builder& builder, const Node& node) {
    const DType to = stored_dtype_attribute(node.attributes, "to");
    return Values{add_conversion(builder, node.inputs[0], to, node.attributes)};
  };
  return op;
}

}  // namespace

void add_cast_ops(Ops& ops) {
  // These two concern 8-bit floats alone.
  const Attributes rounding = {{"saturate", 1}, {"round_mode", "up"}};
  ops.push_back(cast_op(rounding));
  ops.push_back(pointwise_op("BitCast", {1, 1}, Domain::any, reinterpret));
  ops.back().other_attributes = {"to"};
  ops.push_back({.name = "CastLike",
                 .inputs = {2, 2},
                 .defaults = rounding,
                 .always_lower = true,
                 .takes_narrow = true,
                 .lower = lower_cast_like});
}

}  // namespace tenon::core
