// DeformConv: a convolution whose taps are moved by learnt offsets and scaled by a mask.
#include <optional>

#include "cpu/reference/filter_bank.hpp"
#include "cpu/reference/interpolation.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

constexpr size_t offset_input = 2;
constexpr size_t bias_input = 3;
constexpr size_t mask_input = 4;

AxisTaps linear_taps(double coordinate, int64_t size, int64_t stride) {
  AxisTaps taps;
  if (!(coordinate > -1 && coordinate < static_cast<double>(size))) return taps;
  const auto below = static_cast<int64_t>(std::floor(coordinate));
  const double fraction = coordinate - static_cast<double>(below);
  if (below >= 0) taps.add(below * stride, 1 - fraction);
  if (below + 1 < size) taps.add((below + 1) * stride, fraction);
  return taps;
}

class MovedTaps {
 public:
  MovedTaps(const sdk::RunContext& context, const SlidingWindow& window)
      : window_(window), input_(context.input(0)), offsets_(context.input(offset_input)) {
    if (context.has_input(mask_input)) mask_.emplace(context.input(mask_input));
  }

  /// `plane` counts the input's channels, and `offset_group` the groups, through all images.
  double read(int64_t plane, int64_t offset_group, int64_t position, int64_t tap) const {
    const auto rank = std::ssize(window_.axes);
    const int64_t row = offset_group * window_.taps + tap;
    std::array<AxisTaps, TENON_MAX_RANK> taps;
    int64_t stride = 1;
    int64_t outer_position = position;
    for (int64_t i = rank - 1; i >= 0; --i) {
      const sdk::WindowAxis& axis = window_.axes[i];
      const int64_t unmoved = outer_position % axis.output * axis.stride - axis.pad_begin +
                              tap % axis.kernel * axis.dilation;
      const double shift = offsets_[(row * rank + i) * window_.output_size + position];
      taps[i] = linear_taps(static_cast<double>(unmoved) + shift, axis.input, stride);
      stride *= axis.input;
      outer_position /= axis.output;
      tap /= axis.kernel;
    }
    const double value =
        interpolate(input_, plane * window_.input_size, std::span(taps).first(rank));
    return mask_ ? value * (*mask_)[row * window_.output_size + position] : value;
  }

 private:
  const SlidingWindow& window_;
  Reader<double> input_;
  Reader<double> offsets_;
  std::optional<Reader<double>> mask_;
};

class DeformConv {
 public:
  explicit DeformConv(const sdk::Node& node)
      : window_(node),
        groups_(node.attribute<int64_t>("group")),
        offset_groups_(node.attribute<int64_t>("offset_group")) {}

  FilterBank resize(sdk::ResizeContext& context) const {
    const sdk::Dims kernel = context.input(1).dims().subspan(2);
    SlidingWindow window(
        window_.resolve(context.input(0).dims(), context.output(0).dims(), kernel));
    return {context, std::move(window), groups_, bias_input};
  }

  void run(sdk::RunContext& context, const FilterBank& filters) const {
    const SlidingWindow& window = filters.window();
    const MovedTaps moved(context, window);
    const int64_t channels = context.input(0).dim(1);
    for (int64_t first = 0; first < window.output_size; first += block_size) {
      const int64_t width = std::min(block_size, window.output_size - first);
      filters.apply<double>(context, first,
                            [&](int64_t image, int64_t channel, Block<double>* rows) {
                              const int64_t plane = image * channels + channel;
                              const int64_t offset_group = plane / (channels / offset_groups_);
                              for (int64_t tap = 0; tap < window.taps; ++tap) {
                                rows[tap] = {};
                                for (int64_t i = 0; i < width; ++i) {
                                  rows[tap][i] = moved.read(plane, offset_group, first + i, tap);
                                }
                              }
                            });
    }
  }

 private:
  sdk::Window window_;
  int64_t groups_;
  int64_t offset_groups_;
};

}  // namespace

void add_deform_conv(sdk::Backend& backend) {
  backend.add_kernel<DeformConv>("DeformConv", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
