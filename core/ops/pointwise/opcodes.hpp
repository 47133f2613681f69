// What each opcode of an expression takes.
#pragma once

#include <optional>
#include <span>

#include "core/graph/graph.hpp"

namespace tenon::core {

/// Sets of dtypes.
enum class Domain : uint8_t { any, numbers, floats, integers, bools, bits };

bool contains(Domain domain, DType dtype);
/// "a floating-point type"
std::string_view describe(Domain domain);

constexpr bool is_comparison(tenon_opcode opcode) {
  return opcode >= TENON_OP_EQUAL && opcode <= TENON_OP_LESS_EQUAL;
}

constexpr size_t argument_count(tenon_opcode opcode) {
  if (opcode < TENON_OP_CAST) return 0;
  if (opcode < TENON_OP_ADD) return 1;
  return opcode < TENON_OP_SELECT ? 2 : 3;
}

/// Throws unless an Elementwise node with inputs of these dtypes may hold this expression.
void check_expression(const Expression& expression, std::span<const DType> inputs);

/// Follows shape arithmetic: the elements of the result, which has the small shape `shape`.
std::optional<Shape> expression_elements(const Expression& expression,
                                         std::span<const Facts* const> inputs, const Shape& shape);

}  // namespace tenon::core
