// Arithmetic on orders of axes.
#include "core/import/tflite/operand.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::core::tflite {

Operand::Operand(const Term& held, Order axes) : value(held), order(std::move(axes)) {
  if (std::ranges::is_sorted(order)) order.clear();
}

Order file_order(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order channels_first(size_t rank) {
  Order order = file_order(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

int64_t position_in(const Order& order, int64_t axis) {
  const auto index = static_cast<int64_t>(normalise_axis(axis, order.size()));
  return std::find(order.begin(), order.end(), index) - order.begin();
}

Dims positions_in(const Order& order, const Dims& axes) {
  Dims positions;
  for (const int64_t axis : axes) positions.push_back(position_in(order, axis));
  return positions;
}

Order without_positions(const Order& order, const Dims& positions) {
  Order kept;
  for (size_t i = 0; i < order.size(); ++i) {
    if (std::ranges::count(positions, static_cast<int64_t>(i)) == 0) kept.push_back(order[i]);
  }
  Order renumbered;
  for (const int64_t axis : kept) {
    renumbered.push_back(std::ranges::count_if(kept, [&](int64_t other) { return other < axis; }));
  }
  return renumbered;
}

Term in_file_order(const Lowering& g, const Operand& operand) {
  return g.transpose(operand.value, positions_in(operand.order, file_order(operand.order.size())));
}

Term in_order(const Lowering& g, const Operand& operand, const Order& wanted) {
  const size_t rank = operand.value.facts().rank();
  if (rank > wanted.size()) {
    invalid("an operand has {} axes but may have {}", rank, wanted.size());
  }
  if (rank == wanted.size()) {
    return g.transpose(operand.value,
                       operand.order.empty() ? wanted : positions_in(operand.order, wanted));
  }
  const Term plain = in_file_order(g, operand);
  if (std::ranges::is_sorted(wanted) || product(plain.facts().shape) == 1) return plain;
  return g.transpose(g.unsqueeze(plain, file_order(wanted.size() - rank)), wanted);
}

}  // namespace tenon::core::tflite
