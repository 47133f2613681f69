// A faster kernel for a built-in op: the few largest values along the last axis of a float32
// tensor, as after a classifier. It declines every other TopK, and those go to the next backend.
#include <tenon/plugin.hpp>

#include <algorithm>
#include <cmath>

namespace {

using namespace tenon::sdk;

/// The op set puts NaN above every number.
bool is_above(float a, float b) {
  return !(a <= b) && !std::isnan(b);
}

/// Keeps the best so far in order, so that most elements cost one comparison. Of equals, the
/// earlier stays ahead.
void keep_best(std::span<const float> row, std::span<float> best, std::span<int64_t> positions) {
  for (size_t i = 0; i < row.size(); ++i) {
    if (i >= best.size() && !is_above(row[i], best.back())) continue;
    size_t place = std::min(i, best.size() - 1);
    for (; place > 0 && is_above(row[i], best[place - 1]); --place) {
      best[place] = best[place - 1];
      positions[place] = positions[place - 1];
    }
    best[place] = row[i];
    positions[place] = static_cast<int64_t>(i);
  }
}

struct TopK {
  static constexpr const char* name = "top-k-insertion";
  static constexpr int64_t most_kept = 32;

  static void accept(const Node& node, Offer& offer) {
    const Operand input = node.input(0);
    const auto axis = node.attribute<int64_t>("axis");
    if (!node.attribute<bool>("largest")) return offer.decline("it finds only the largest");
    if (axis != -1 && (input.rank() == TENON_UNKNOWN || axis != input.rank() - 1)) {
      return offer.decline("axis ", axis, " is not known to be the last");
    }
    if (node.output(0).hint().back() > most_kept) return offer.decline("k is over ", most_kept);
    if (!node.has_output(1)) return offer.decline("it works in the output of indices");
    // Backends compete on this estimate: about two nanoseconds for each element.
    offer.set_cost(2 * static_cast<double>(product(input.hint())));
  }

  void run(RunContext& context) const {
    const auto values = context.input<float>(0);
    const auto best = context.output<float>(0);
    const auto positions = context.output<int64_t>(1);
    const auto length = static_cast<size_t>(context.input(0).dim(-1));
    const auto k = static_cast<size_t>(context.output(0).dim(-1));
    const size_t rows_worth_a_thread = 4096 / length;
    context.parallel_for(best.size() / k, rows_worth_a_thread, [&](size_t begin, size_t end) {
      for (size_t row = begin; row < end; ++row) {
        keep_best(values.subspan(row * length, length), best.subspan(row * k, k),
                  positions.subspan(row * k, k));
      }
    });
  }
};

}  // namespace

TENON_PLUGIN("top_k", "1.0.0", plugin) {
  plugin.add_kernel<TopK>("TopK", TENON_FLOAT32);
}
