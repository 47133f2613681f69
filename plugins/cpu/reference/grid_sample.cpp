// GridSample: reads the input at the coordinates that a grid gives, for any number of spatial axes.
#include <algorithm>

#include "common/resize_geometry.hpp"
#include "cpu/reference/interpolation.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

class GridSample {
 public:
  explicit GridSample(const sdk::Node& node)
      : mode_(node.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
        padding_(node.choice<Padding>("padding_mode", {"zeros", "border", "reflection"})),
        aligns_corners_(node.attribute<bool>("align_corners")),
        has_double_grid_(node.input(1).dtype() == TENON_FLOAT64) {}

  void run(sdk::RunContext& context) const {
    const sdk::Dims dims = context.input(0).dims();
    const sdk::PerAxis strides = context.input(0).strides();
    const int64_t positions = sdk::product(context.output(0).dims().subspan(2));
    const Reader<double> input(context.input(0));
    const Reader<double> grid(context.input(1));
    const RoundingWriter output(context.output(0));
    const int64_t rank = std::ssize(dims) - 2;
    std::array<AxisTaps, TENON_MAX_RANK> taps;
    for (int64_t point = 0; point < dims[0] * positions; ++point) {
      // The grid lists the innermost axis first.
      for (int64_t i = 0; i < rank; ++i) {
        taps[i] = taps_at(grid[(point + 1) * rank - 1 - i], dims[i + 2], strides[i + 2]);
      }
      for (int64_t channel = 0; channel < dims[1]; ++channel) {
        const int64_t plane = point / positions * dims[1] + channel;
        output.set(plane * positions + point % positions,
                   interpolate(input, plane * strides[1], std::span(taps).first(rank)));
      }
    }
  }

 private:
  enum class Mode : uint8_t { nearest, linear, cubic };
  enum class Padding : uint8_t { zeros, border, reflection };

  /// From [-1, 1] to pixels.
  template <class Real>
  Real to_pixels(Real coordinate, int64_t size) const {
    const auto length = static_cast<Real>(size);
    return aligns_corners_ ? (coordinate + 1) / 2 * (length - 1)
                           : ((coordinate + 1) * length - 1) / 2;
  }

  /// The pixel that stands for one that may lie outside, or -1 for a zero.
  int64_t padded(int64_t index, int64_t size) const {
    if (padding_ == Padding::zeros) return index < size ? index : -1;
    const int64_t period = aligns_corners_ ? 2 * size - 2 : 2 * size;
    if (padding_ == Padding::border || period == 0) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (aligns_corners_ ? 0 : 1);
  }

  AxisTaps taps_at(double normalised, int64_t size, int64_t stride) const {
    AxisTaps taps;
    if (size == 0 || std::isnan(normalised)) return taps;
    // Which pixel is nearest is decided in the grid's own precision, where 0.2 can be a tie.
    const bool in_float = mode_ == Mode::nearest && !has_double_grid_;
    const double unbounded =
        in_float ? to_pixels(static_cast<float>(normalised), size) : to_pixels(normalised, size);
    const double coordinate = std::isnan(unbounded) ? 0 : std::clamp(unbounded, -0x1p50, 0x1p50);
    const auto add = [&](double pixel, double weight) {
      const int64_t index = padded(static_cast<int64_t>(pixel), size);
      if (index >= 0) taps.add(index * stride, weight);
    };
    const double below = std::floor(coordinate);
    if (mode_ == Mode::nearest) {
      add(std::nearbyint(coordinate), 1);
    } else if (mode_ == Mode::linear) {
      add(below, below + 1 - coordinate);
      add(below + 1, coordinate - below);
    } else {
      for (const double pixel : {below - 1, below, below + 1, below + 2}) {
        add(pixel, common::cubic_weight(pixel - coordinate, -0.75));
      }
    }
    return taps;
  }

  Mode mode_;
  Padding padding_;
  bool aligns_corners_;
  bool has_double_grid_;
};

}  // namespace

void add_grid_sample(sdk::Backend& backend) {
  backend.add_kernel<GridSample>("GridSample", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
