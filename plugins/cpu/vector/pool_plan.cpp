// Tabulates the rows and weights of a pooling window.
#include "cpu/vector/pool_plan.hpp"

#include <algorithm>

namespace tenon::cpu {
namespace {

/// The taps of one output position that fall in [low, high), as a range.
std::pair<int64_t, int64_t> taps_within(const sdk::WindowAxis& axis, int64_t position, int64_t low,
                                        int64_t high) {
  const int64_t start = position * axis.stride - axis.pad_begin;
  const auto taps_below = [&](int64_t limit) {
    return std::min(sdk::ceil_div(std::max<int64_t>(limit - start, 0), axis.dilation), axis.kernel);
  };
  return {taps_below(low), taps_below(high)};
}

float weight(const sdk::WindowAxis& axis, int64_t position, bool counts_padding) {
  const auto [first, last] =
      counts_padding ? taps_within(axis, position, -axis.pad_begin, axis.input + axis.pad_end)
                     : taps_within(axis, position, 0, axis.input);
  return 1 / static_cast<float>(std::max<int64_t>(last - first, 1));
}

/// Splits each of the plan's rows into one for each output position on a further axis.
void add_axis(PoolPlan& plan, const sdk::WindowAxis& axis, bool counts_padding) {
  std::vector<int64_t> sources;
  std::vector<size_t> starts = {0};
  std::vector<float> weights;
  for (size_t row = 0; row < plan.row_weights.size(); ++row) {
    for (int64_t position = 0; position < axis.output; ++position) {
      const int64_t start = position * axis.stride - axis.pad_begin;
      const auto [first, last] = taps_within(axis, position, 0, axis.input);
      for (size_t i = plan.starts[row]; i < plan.starts[row + 1]; ++i) {
        for (int64_t tap = first; tap < last; ++tap) {
          sources.push_back(plan.sources[i] * axis.input + start + tap * axis.dilation);
        }
      }
      starts.push_back(sources.size());
      weights.push_back(plan.row_weights[row] * weight(axis, position, counts_padding));
    }
  }
  plan.sources = std::move(sources);
  plan.starts = std::move(starts);
  plan.row_weights = std::move(weights);
  plan.input_plane *= axis.input;
  plan.rows_per_plane *= axis.output;
}

}  // namespace

PoolPlan::PoolPlan(const std::vector<sdk::WindowAxis>& axes, bool counts_padding)
    : along(axes.back()), sources{0}, starts{0, 1}, row_weights{1} {
  for (size_t i = 0; i + 1 < axes.size(); ++i) add_axis(*this, axes[i], counts_padding);
  input_plane *= along.input;
  for (int64_t& source : sources) source *= along.input;

  const int64_t columns = sdk::round_up(along.output, widest_vector);
  column_weights.resize(static_cast<size_t>(columns));
  for (int64_t position = 0; position < along.output; ++position) {
    column_weights[static_cast<size_t>(position)] = weight(along, position, counts_padding);
  }
  const int64_t written = along.pad_begin + sdk::round_up(along.input, widest_vector);
  const int64_t read = columns * along.stride + along.span();
  padded_width = sdk::round_up(std::max(written, read), widest_vector);
  constexpr int64_t strip_elements = 2048;
  strip_rows = sdk::ceil_div(strip_elements, padded_width);
}

}  // namespace tenon::cpu
