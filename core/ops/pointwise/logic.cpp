// Comparisons, logic, operations on bits, and Where.
#include <limits>

#include "core/ops/pointwise/pointwise.hpp"

namespace tenon::core {
namespace {

Term greater(const Terms& x, const Attributes& /*attributes*/) {
  return x[0] > x[1];
}

Term greater_or_equal(const Terms& x, const Attributes& /*attributes*/) {
  return x[0] >= x[1];
}

Term is_nan(const Terms& x, const Attributes& /*attributes*/) {
  return ~equal(x[0], x[0]);
}

Term is_inf(const Terms& x, const Attributes& attributes) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const bool negative = attributes.flag("detect_negative");
  if (attributes.flag("detect_positive")) return equal(negative ? abs(x[0]) : x[0], infinity);
  return negative ? equal(x[0], -infinity) : x[0] < -infinity;
}

Op bit_shift_op() {
  Op op = pointwise_op(
      "BitShift", {2, 2}, Domain::integers, [](const Terms& x, const Attributes& attributes) {
        const bool left = attributes.choice("direction", {"LEFT", "RIGHT"}) == 0;
        return operate(left ? TENON_OP_SHIFT_LEFT : TENON_OP_SHIFT_RIGHT, x[0], x[1]);
      });
  op.other_attributes = {"direction"};
  return op;
}

Op where_op() {
  Op op = pointwise_op("Where", {3, 3}, Domain::any,
                       [](const Terms& x, const Attributes&) { return select(x[0], x[1], x[2]); });
  op.types = [](RuleContext& context) {
    require_domain(context.dtype(0), Domain::bools, "the condition");
    context.require_same_dtype({1, 2});
    context.set_dtype(0, context.dtype(1));
  };
  return op;
}

}  // namespace

void add_logic_ops(Ops& ops) {
  ops.push_back(opcode_op("Equal", Domain::any, TENON_OP_EQUAL));
  ops.push_back(opcode_op("Less", Domain::numbers, TENON_OP_LESS));
  ops.push_back(opcode_op("LessOrEqual", Domain::numbers, TENON_OP_LESS_EQUAL));
  ops.push_back(pointwise_op("Greater", {2, 2}, Domain::numbers, greater));
  ops.push_back(pointwise_op("GreaterOrEqual", {2, 2}, Domain::numbers, greater_or_equal));
  ops.push_back(pointwise_op("IsNaN", {1, 1}, Domain::floats, is_nan));
  ops.push_back(pointwise_op("IsInf", {1, 1}, Domain::floats, is_inf,
                             {{"detect_negative", 1}, {"detect_positive", 1}}));
  for (const auto& [name, opcode] :
       {std::pair("Not", TENON_OP_NOT), std::pair("And", TENON_OP_AND),
        std::pair("Or", TENON_OP_OR), std::pair("Xor", TENON_OP_XOR)}) {
    ops.push_back(opcode_op(name, Domain::bools, opcode));
    ops.push_back(opcode_op(std::string("Bitwise") + name, Domain::integers, opcode));
  }
  ops.push_back(bit_shift_op());
  ops.push_back(where_op());
}

}  // namespace tenon::core
