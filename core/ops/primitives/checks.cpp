// The checks that rules and lowerings share.
#include "core/ops/primitives/checks.hpp"

#include <algorithm>

#include "core/limits/limits.hpp"

namespace tenon::core {

Dim agreed(Dim given, Dim wanted, std::string_view what) {
  if (conflict(given, wanted)) {
    invalid("{} is {} but must be {}", what, given.value(), wanted.value());
  }
  return given.known() ? given : wanted;
}

void require_shape(const Facts& facts, const Shape& shape, std::string_view role) {
  const auto agree = [](Dim a, Dim b) { return !conflict(a, b); };
  const Shape& given = facts.shape;
  if (!facts.ranked || std::equal(given.begin(), given.end(), shape.begin(), shape.end(), agree)) {
    return;
  }
  invalid("{} has the shape {} but must have the shape {}", role, to_string(given),
          to_string(shape));
}

void require_least_rank(const Facts& facts, size_t rank, std::string_view role) {
  if (!facts.ranked || facts.rank() >= rank) return;
  invalid("{} has the shape {} but must have rank {} or more", role, to_string(facts.shape), rank);
}

void require_shape(const RuleContext& context, size_t input, const Shape& wanted,
                   std::string_view role) {
  if (context.has_input(input)) require_shape(context.input(input), wanted, role);
}

const Shape& shape_from_rank(const RuleContext& context, size_t input, size_t least,
                             std::string_view role) {
  require_least_rank(context.input(input), least, role);
  return context.shape(input);
}

void require_single(const RuleContext& context, size_t input, std::string_view role) {
  if (context.has_input(input) && conflict(product(context.shape(input)), 1)) {
    invalid("{} has the shape {} but must be one number", role, to_string(context.shape(input)));
  }
}

Dim single_integer(const RuleContext& context, size_t input, std::string_view role) {
  require_single(context, input, role);
  const std::optional<Shape> elements = context.integers(input);
  return elements ? elements->front() : Dim::unknown();
}

bool is_absent(const RuleContext& context, size_t input) {
  return !context.has_input(input) || product(context.shape(input)) == 0;
}

void require_number(const RuleContext& context, size_t input) {
  if (context.dtype(input) == TENON_BOOL) invalid("input {} is bool but must hold numbers", input);
}

int64_t checked_count(int64_t value, int64_t least, std::string_view name) {
  if (value < least) invalid("{} has the value {} but the least is {}", name, value, least);
  if (value > INT32_MAX) {
    unsupported("{} has the value {} but the most is {}", name, value, INT32_MAX);
  }
  return value;
}

int64_t count_attribute(const RuleContext& context, std::string_view name, int64_t least) {
  return checked_count(context.attributes().integer(name), least, name);
}

void require_flags(const RuleContext& context, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) context.attributes().flag(name);
}

DType dtype_attribute(const Attributes& attributes, std::string_view name) {
  const int64_t number = attributes.integer(name);
  const auto dtype = static_cast<DType>(number);
  if (dtype == number && sdk::is_narrow(dtype)) {
    unsupported("attribute \"{}\" names {}, which is not supported here", name, dtype_name(dtype));
  }
  if (dtype != number || sdk::byte_size(dtype) == 0) {
    unsupported("attribute \"{}\" names ONNX's element type {}, which is not supported", name,
                number);
  }
  return dtype;
}

size_t axis_attribute(const RuleContext& context) {
  return normalise_axis(context.attributes().integer("axis"), context.rank(0));
}

AxisList distinct_axes(const Shape& axes, size_t rank) {
  check_rank(rank);
  AxisList list;
  for (const Dim entry : axes) {
    const size_t axis = normalise_axis(entry.value(), rank);
    if (std::ranges::count(list, axis) != 0) invalid("axis {} is named twice", axis);
    list.push_back(axis);
  }
  return list;
}

}  // namespace tenon::core
