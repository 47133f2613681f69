// A direct convolution: each task stages a strip and sweeps it with vectors of output positions.
#include <algorithm>

#include "cpu/dense/conv/algorithm.hpp"
#include "cpu/dense/conv/runs.hpp"
#include "cpu/dense/conv/strip.hpp"

namespace tenon::cpu {
namespace {

/// A strip of this size stays in the L1 cache.
constexpr int64_t small_strip_floats = 4096;

/// Rows are indices on the strip axis, and columns are output channels.
gemm::Grid cut_positions(const ConvShape& shape, int64_t threads) {
  const sdk::WindowAxis& axis = shape.axes[shape.strip_axis];
  gemm::Grid grid{shape.images * shape.groups,
                  {axis.output, shape.slice_positions == 1 ? gemm::panel_width() : 1},
                  {shape.out_channels, 4}};
  // Neighbouring strips both copy the slices between them, which should be the lesser part.
  const int64_t worthwhile = std::max(4 * axis.span() / axis.stride, 256 / shape.slice_positions);
  const int64_t cached = Strip::length_for(shape, gemm::cached_floats() / 2);
  grid.rows.limit(
      std::max(Strip::length_for(shape, small_strip_floats), std::min(worthwhile, cached)));

  const auto positions = static_cast<double>(shape.slice_positions);
  const auto depth = static_cast<double>(shape.depth());
  grid.share_among(threads, {positions * (depth + 16) * 2 * gemm::multiply_add_time(),
                             positions * static_cast<double>(shape.in_channels) * gemm::fetch_time,
                             depth * gemm::fetch_time});
  return grid;
}

class PositionLanes final : public ConvAlgorithm {
 public:
  PositionLanes(const ConvShape& shape, int64_t threads)
      : is_depthwise_(shape.in_channels == 1 && shape.groups > 1),
        plane_(shape.output_plane),
        slice_positions_(shape.slice_positions),
        grid_(cut_positions(shape, threads)),
        strip_(shape, grid_.rows.longest(), true) {
    const int64_t lanes = common::vector_lanes();
    const int64_t length = strip_.line_length();
    int64_t position = 0;
    for (const int64_t line : strip_.line_offsets()) {
      for (int64_t i = 0; i < length; i += lanes) {
        runs_.push_back({line + i, position + i, std::min(lanes, length - i)});
      }
      position += length;
    }
  }

  const char* name() const override { return is_depthwise_ ? "depthwise" : "position lanes"; }
  const gemm::Grid& grid() const override { return grid_; }
  int64_t scratch_floats() const override { return strip_.scratch_floats(); }

  OutputBlock run(const gemm::Task& task, const GroupOperands& operands,
                  float* scratch) const override {
    const gemm::Range positions{task.rows.begin * slice_positions_,
                                task.rows.end * slice_positions_};
    const int64_t channel = task.columns.begin;
    convolve_runs({.strip = strip_.load(operands.image, task.rows.begin, scratch),
                   .term_offsets = strip_.term_offsets(),
                   .runs = runs_,
                   .positions = positions.size(),
                   .weights = operands.weights + channel * std::ssize(strip_.term_offsets()),
                   .channels = task.columns.size(),
                   .output = operands.output + channel * plane_ + positions.begin,
                   .output_stride = plane_,
                   .finish = operands.finish.from(channel, positions.begin)});
    return {task.columns, positions};
  }

 private:
  bool is_depthwise_;
  int64_t plane_;
  int64_t slice_positions_;
  gemm::Grid grid_;
  Strip strip_;
  std::vector<OutputRun> runs_;
};

}  // namespace

std::unique_ptr<ConvAlgorithm> make_position_lanes(const ConvShape& shape, int64_t threads) {
  return std::make_unique<PositionLanes>(shape, threads);
}

}  // namespace tenon::cpu
