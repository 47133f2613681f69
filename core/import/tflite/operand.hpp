// A tensor of the file as the graph holds it, which may be with its axes in another order.
//
// The file's images have their channels last, and the graph's have them second. Each value stays in
// the order in which it was made until an operator needs another, so a network of convolutions
// gets one Transpose at each end, and those merge with the conversions of format.
#pragma once

#include "core/ops/composite/lowering.hpp"

namespace tenon::core::tflite {

/// Axis i of a value is axis order[i] of the file's tensor.
using Order = Dims;

struct Operand {
  Operand() = default;
  /// With no order, it is in the file's.
  Operand(const Term& held, Order axes = {});  // NOLINT(google-explicit-constructor)

  Term value;      // absent if it is omitted, or is a handle
  Term imaginary;  // of a complex tensor, whose real part is `value`
  Order order;
  std::string variable;  // the one that it is the value of, or a handle of
};

using Operands = std::vector<Operand>;

Order file_order(size_t rank);
/// The batch, the channels, and then the axes of space.
Order channels_first(size_t rank);
/// Where an axis of the file's tensor, which may count from the end, lies in a value.
int64_t position_in(const Order& order, int64_t axis);
Dims positions_in(const Order& order, const Dims& axes);
/// The order of what is left when these positions are dropped from a value.
Order without_positions(const Order& order, const Dims& positions);

/// The operand's value in the file's order.
Term in_file_order(const Lowering& g, const Operand& operand);
/// Its value in another order. One of a lower rank gets leading axes first, as in broadcasting.
Term in_order(const Lowering& g, const Operand& operand, const Order& wanted);

}  // namespace tenon::core::tflite
