// A faster kernel for a built-in op: ArgMax along the last axis of a float32 tensor, as after a
// classifier. It declines every other case, and those go to the next backend.
#include <tenon/plugin.hpp>

#include <cmath>

namespace {

using namespace tenon::sdk;

/// The first of the largest values. A NaN is larger than any number.
int64_t first_largest(std::span<const float> row) {
  size_t position = 0;
  float largest = -INFINITY;
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i] <= largest) continue;
    position = i;
    largest = row[i];
    if (std::isnan(largest)) break;
  }
  return static_cast<int64_t>(position);
}

struct ArgMax {
  static constexpr const char* name = "arg-max-rows";

  static void accept(const Node& node, Offer& offer) {
    const Operand input = node.input(0);
    const auto axis = node.attribute<int64_t>("axis");
    if (input.dtype() != TENON_FLOAT32) return offer.decline("it takes only float32");
    if (node.attribute<std::string>("kind") != "max" || node.attribute<bool>("select_last_index")) {
      return offer.decline("it finds only the first maximum");
    }
    if (axis != -1 && (input.rank() == TENON_UNKNOWN || axis != input.rank() - 1)) {
      return offer.decline("axis ", axis, " is not known to be the last");
    }
    // Backends compete on this estimate: about half a nanosecond for each element.
    offer.set_cost(0.5 * static_cast<double>(product(input.hint())));
  }

  void run(RunContext& context) const {
    const auto values = context.input<float>(0);
    const auto positions = context.output<int64_t>(0);
    const size_t length = values.size() / positions.size();
    const size_t rows_worth_a_thread = 8192 / (length + 1);
    context.parallel_for(positions.size(), rows_worth_a_thread, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        positions[row] = first_largest(values.subspan(row * length, length));
      }
    });
  }
};

}  // namespace

TENON_PLUGIN("arg_max", "1.0.0", plugin) {
  plugin.add_kernel<ArgMax>("ArgReduce", TENON_INT64);  // the dtype is that of the output
}
