// The checks that the primitives' rules share.
#include "core/ops/primitives/checks.hpp"

#include <algorithm>

namespace tenon::core {

Dim agreed(Dim given, Dim wanted, std::string_view what) {
  if (conflict(given, wanted)) {
    invalid("{} is {} but must be {}", what, given.value(), wanted.value());
  }
  return given.known() ? given : wanted;
}

void require_shape(const RuleContext& context, size_t input, const Shape& wanted,
                   std::string_view role) {
  if (!context.has_input(input)) return;
  const Shape& given = context.shape(input);
  const auto may_agree = [](Dim a, Dim b) { return !conflict(a, b); };
  if (!std::equal(given.begin(), given.end(), wanted.begin(), wanted.end(), may_agree)) {
    invalid("{} has the shape {} but must have {}", role, to_string(given), to_string(wanted));
  }
}

const Shape& shape_from_rank(const RuleContext& context, size_t input, size_t least,
                             std::string_view role) {
  const Shape& shape = context.shape(input);
  if (shape.size() < least) {
    invalid("{} has the shape {} but must have rank {} or more", role, to_string(shape), least);
  }
  return shape;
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

DType dtype_attribute(const RuleContext& context, std::string_view name) {
  const auto dtype = static_cast<DType>(count_attribute(context, name, 1));
  if (sdk::dtype_info(dtype).bits == 0 || sdk::is_narrow(dtype)) {
    unsupported("{} names the unsupported type {}", name, dtype);
  }
  return dtype;
}

size_t axis_attribute(const RuleContext& context) {
  return normalise_axis(context.attributes().integer("axis"), context.rank(0));
}

std::vector<size_t> distinct_axes(const Dims& axes, size_t rank) {
  std::vector<size_t> indices;
  for (const int64_t axis : axes) {
    const size_t index = normalise_axis(axis, rank);
    if (std::find(indices.begin(), indices.end(), index) != indices.end()) {
      invalid("axis {} is listed twice", index);
    }
    indices.push_back(index);
  }
  return indices;
}

}  // namespace tenon::core
