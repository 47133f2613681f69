// A convolution as windows[positions, depth] * weights[depth, channels]. The tiles read the windows
// from a strip through its offsets, so they are never written out.
#include <algorithm>

#include "cpu/dense/conv/algorithm.hpp"
#include "cpu/dense/conv/strip.hpp"

namespace tenon::cpu {
namespace {

/// A strip with fewer positions would spend more time fetching the weights than using them.
constexpr int64_t least_positions = 96;
/// The positions whose sums are kept before they are transposed into the output.
constexpr int64_t block_positions = 192;
/// The terms in one pass over a block.
constexpr int64_t pass_depth = 384;

/// Rows are indices on the strip axis, and columns are output channels.
gemm::Grid cut_into_tasks(const ConvShape& shape, int64_t threads) {
  const int64_t slices = shape.axes[shape.strip_axis].output;
  gemm::Grid grid{shape.images * shape.groups,
                  {slices, shape.slice_positions == 1 ? 16 : 1},
                  {shape.out_channels, gemm::panel_width()}};
  const int64_t cached = Strip::length_for(shape, gemm::cached_floats() * 2 / 3);
  const int64_t longest = std::max<int64_t>(4 * block_positions / shape.slice_positions, 1);
  const int64_t shortest = sdk::ceil_div(least_positions, shape.slice_positions);
  grid.rows.limit(std::min(cached, longest));
  grid.rows.parts = std::clamp<int64_t>(slices / shortest, 1, grid.rows.parts);

  const auto positions = static_cast<double>(shape.slice_positions);
  const auto depth = static_cast<double>(shape.depth());
  grid.share_among(threads, {positions * (depth + 16) * gemm::multiply_add_time(),
                             positions * static_cast<double>(shape.in_channels) * gemm::fetch_time,
                             depth * gemm::fetch_time / 2});
  return grid;
}

/// A copy brings in the padding, and gathers what would be scattered over pages and cache sets.
bool needs_staging(const ConvShape& shape) {
  if (shape.is_padded()) return true;
  const int64_t floats = shape.in_channels * shape.input_plane;
  if (shape.in_channels == 1 || floats <= 4096) return false;
  return shape.input_plane % 64 == 0 || floats > gemm::cached_floats() * 5 / 4;
}

class ChannelLanes final : public ConvAlgorithm {
 public:
  ChannelLanes(const ConvShape& shape, int64_t threads)
      : depth_(shape.depth()),
        channels_(shape.out_channels),
        plane_(shape.output_plane),
        slice_positions_(shape.slice_positions),
        holds_pairs_(shape.holds_pairs),
        grid_(cut_into_tasks(shape, threads)),
        passes_{depth_, 4},
        strip_(shape, grid_.rows.longest(), needs_staging(shape)) {
    passes_.limit(pass_depth);
    for (const int64_t line : strip_.line_offsets()) {
      for (int64_t i = 0; i < strip_.line_length(); ++i) {
        window_offsets_.push_back(line + i * strip_.line_step());
      }
    }
  }

  const char* name() const override { return "channel lanes"; }
  const gemm::Grid& grid() const override { return grid_; }

  int64_t scratch_floats() const override {
    const int64_t positions = std::min(std::ssize(window_offsets_), most_block_positions);
    return strip_.scratch_floats() + positions * gemm::panel_width();
  }

  OutputBlock run(const gemm::Task& task, const GroupOperands& operands,
                  float* scratch) const override {
    const gemm::Range positions{task.rows.begin * slice_positions_,
                                task.rows.end * slice_positions_};
    gemm::Cut blocks{positions.size(), 48};
    if (blocks.size > most_block_positions) blocks.limit(block_positions);
    const int64_t width = gemm::panel_width();
    gemm::PanelProduct product{.a = {strip_.load(operands.image, task.rows.begin, scratch)},
                               .c = scratch + strip_.scratch_floats(),
                               .c_stride = width,
                               .holds_pairs = holds_pairs_};
    for (int64_t channel = task.columns.begin; channel < task.columns.end; channel += width) {
      const int64_t count = std::min(width, channels_ - channel);
      product.n = gemm::padded_columns(count);
      for (int64_t i = 0; i < blocks.parts; ++i) {
        const gemm::Range block = blocks.part(i);
        product.m = block.size();
        product.a.row_offsets = window_offsets_.data() + block.begin;
        sum_block(operands.weights, channel, product);
        const int64_t position = positions.begin + block.begin;
        gemm::store_transposed(product.c, width, count, block.size(),
                               operands.finish.from(channel, position),
                               operands.output + channel * plane_ + position, plane_);
      }
    }
    return {task.columns, positions};
  }

 private:
  static constexpr int64_t most_block_positions = block_positions * 4 / 3;

  /// Multiplies the windows in `product` by the panel for `channel`.
  void sum_block(const float* weights, int64_t channel, gemm::PanelProduct& product) const {
    const float* end = weights + depth_ * gemm::padded_columns(channels_);
    product.b_stride = product.n;
    for (int64_t pass = 0; pass < passes_.parts; ++pass) {
      const gemm::Range terms = passes_.part(pass);
      product.k = terms.size();
      product.a.column_offsets = strip_.term_offsets().data() + terms.begin;
      product.b = weights + channel * depth_ + terms.begin * product.n;
      product.accumulate = pass != 0;
      if (gemm::suits_prefetching(product.m, end - weights)) {
        product.upcoming = product.b + product.k * product.n;
        product.upcoming_count = std::min(product.k * product.n, end - product.upcoming);
      }
      gemm::multiply_panel(product);
    }
  }

  int64_t depth_;
  int64_t channels_;
  int64_t plane_;
  int64_t slice_positions_;
  bool holds_pairs_;
  gemm::Grid grid_;
  gemm::Cut passes_;
  Strip strip_;
  std::vector<int64_t> window_offsets_;
};

}  // namespace

std::unique_ptr<ConvAlgorithm> make_channel_lanes(const ConvShape& shape, int64_t threads) {
  return std::make_unique<ChannelLanes>(shape, threads);
}

}  // namespace tenon::cpu
