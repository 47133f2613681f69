// The cost model of the convolution algorithms.
#include "cpu/dense/conv/estimate.hpp"

#include <algorithm>

#include "common/gemm/gemm.hpp"

namespace tenon::cpu {
namespace {

namespace gemm = common::gemm;

/// The share of peak that a full tile reaches.
constexpr double tile_efficiency = 0.86;
/// What it takes to finish and store an output, and to transpose one, in multiply-adds.
constexpr double store_terms = 6;
constexpr double transpose_terms = 22;
/// Nanoseconds to set a group up, and to stage one line.
constexpr double group_time = 40;
constexpr double line_time = 4;
/// Nanoseconds to finish one channel of the output, however few positions it has.
constexpr double channel_time = 15;

constexpr double real(int64_t value) {
  return static_cast<double>(value);
}

double staging_time(const ConvShape& shape) {
  const int64_t lines = shape.input_plane / std::max<int64_t>(shape.axes.back().input, 1);
  return real(shape.in_channels) *
         (real(shape.input_plane) * gemm::fetch_time / 2 + real(lines) * line_time);
}

double channel_lanes_time(const ConvShape& shape) {
  const int64_t channels = gemm::padded_columns(shape.out_channels);
  // A tile that is one vector wide loads more often than it multiplies.
  const double efficiency = channels == common::vector_lanes() ? 0.6 : tile_efficiency;
  const double terms = real(shape.depth()) / efficiency + store_terms + transpose_terms;
  const double arithmetic =
      real(shape.output_plane) * real(channels) * terms * gemm::multiply_add_time();
  const double weights = real(channels) * real(shape.depth()) * gemm::fetch_time;
  return std::max(arithmetic, weights) + staging_time(shape);
}

double position_lanes_time(const ConvShape& shape) {
  const int64_t line = std::max<int64_t>(shape.axes.back().output, 1);
  const double positions = real(shape.output_plane / line) * real(gemm::padded_columns(line));
  // Each vector of input is loaded, across two cache lines, for at most four channels.
  double efficiency = 0.18 * real(std::clamp<int64_t>(shape.out_channels, 1, 4));
  if (shape.is_pointwise() && shape.out_channels >= 4) efficiency = tile_efficiency;
  const double terms = real(shape.depth()) / efficiency + store_terms;
  const double arithmetic =
      positions * real(shape.out_channels) * terms * gemm::multiply_add_time();
  // Nothing fetches the weights ahead of their first use.
  const double weights = real(shape.out_channels) * real(shape.depth()) * gemm::fetch_time;
  return arithmetic + weights + staging_time(shape);
}

}  // namespace

double conv_nanoseconds(const ConvShape& shape, Lanes lanes) {
  const double computing =
      lanes == Lanes::channels ? channel_lanes_time(shape) : position_lanes_time(shape);
  const double floats = real(shape.in_channels) * real(shape.input_plane) +
                        real(shape.out_channels) * real(shape.output_plane);
  const double group =
      computing + floats * gemm::fetch_time + group_time + real(shape.out_channels) * channel_time;
  return real(shape.images) * real(shape.groups) * group;
}

Lanes choose_lanes(const ConvShape& shape) {
  if (shape.holds_pairs) return Lanes::channels;
  if (shape.out_channels == 1) return Lanes::positions;
  return channel_lanes_time(shape) < position_lanes_time(shape) ? Lanes::channels
                                                                : Lanes::positions;
}

}  // namespace tenon::cpu
