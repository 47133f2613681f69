// RoiAlign and MaxRoiPool: regions of interest, each divided into bins that are pooled.
#include <algorithm>
#include <limits>

#include "cpu/reference/interpolation.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

/// A region along one axis, in pixels of the feature map.
struct Extent {
  double start;
  double bin_size;
};

/// A bin along one axis.
struct Interval {
  double start;
  double size;
};

int64_t checked_image(double index, int64_t image_count) {
  if (!(index >= 0 && index < static_cast<double>(image_count))) {
    sdk::fail(TENON_ERROR_INVALID_INPUT, "a region's batch index is out of range for a batch of ",
              image_count);
  }
  return static_cast<int64_t>(index);
}

/// The product has the precision of the model's float32, since it is about to be rounded.
double scaled_corner(double corner, double scale) {
  const double scaled = static_cast<float>(corner * scale);
  if (!std::isfinite(scaled)) {
    sdk::fail(TENON_ERROR_INVALID_INPUT, "a region's corner is not finite");
  }
  return scaled;
}

/// Calls `pool(input_start, rows, columns)` for each channel and bin of one region.
template <class Pool>
void pool_region(const sdk::RunContext& context, int64_t region, int64_t image, Extent rows,
                 Extent columns, const Pool& pool) {
  const sdk::Dims input = context.input(0).dims();
  const sdk::Dims bins = context.output(0).dims();
  const Writer<double> output(context.output(0));
  const auto bin = [](Extent extent, int64_t i) {
    return Interval{extent.start + static_cast<double>(i) * extent.bin_size, extent.bin_size};
  };
  int64_t next = region * sdk::product(bins.subspan(1));
  for (int64_t channel = 0; channel < input[1]; ++channel) {
    const int64_t start = (image * input[1] + channel) * input[2] * input[3];
    for (int64_t y = 0; y < bins[2]; ++y) {
      for (int64_t x = 0; x < bins[3]; ++x) {
        output.set(next++, pool(start, bin(rows, y), bin(columns, x)));
      }
    }
  }
}

class RoiAlign {
 public:
  explicit RoiAlign(const sdk::Node& node)
      : is_max_(node.attribute<std::string>("mode") == "max"),
        is_half_pixel_(node.attribute<std::string>("coordinate_transformation_mode") ==
                       "half_pixel"),
        sampling_ratio_(node.attribute<double>("sampling_ratio")),
        scale_(node.attribute<double>("spatial_scale")) {}

  void run(sdk::RunContext& context) const {
    const sdk::Dims dims = context.input(0).dims();
    const sdk::Dims bins = context.output(0).dims();
    const Reader<double> input(context.input(0));
    const Reader<double> corners(context.input(1));
    const Reader<double> images(context.input(2));
    for (int64_t i = 0; i < bins[0]; ++i) {
      pool_region(context, i, checked_image(images[i], dims[0]),
                  extent(corners[4 * i + 1], corners[4 * i + 3], bins[2]),
                  extent(corners[4 * i], corners[4 * i + 2], bins[3]),
                  [&](int64_t start, Interval rows, Interval columns) {
                    return pool_bin(input, dims, start, rows, columns);
                  });
    }
  }

 private:
  /// Keeps a wild region from running for hours.
  static constexpr int64_t most_samples = 4096;

  Extent extent(double first, double last, int64_t bins) const {
    const double start = scaled_corner(first, scale_);
    const double size = scaled_corner(last, scale_) - start;
    if (is_half_pixel_) return {start - 0.5, size / static_cast<double>(bins)};
    return {start, std::max(size, 1.0) / static_cast<double>(bins)};
  }

  int64_t sample_count(Interval bin) const {
    const double count =
        sampling_ratio_ > 0 ? sampling_ratio_ : std::ceil(static_cast<float>(bin.size));
    if (count > most_samples) {
      sdk::fail(TENON_ERROR_INVALID_INPUT, "a region needs more than ", most_samples,
                " samples along one side of a bin");
    }
    return static_cast<int64_t>(std::max(count, 0.0));
  }

  /// A sample within a pixel of the edge moves onto it; one further out is zero.
  static AxisTaps sample(Interval bin, int64_t i, int64_t count, int64_t size, int64_t stride) {
    const double coordinate =
        bin.start + (static_cast<double>(i) + 0.5) * bin.size / static_cast<double>(count);
    AxisTaps taps;
    if (size == 0 || coordinate < -1 || coordinate > static_cast<double>(size)) return taps;
    const double inside = std::clamp(coordinate, 0.0, static_cast<double>(size - 1));
    const auto below = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(below);
    taps.add(below * stride, 1 - fraction);
    taps.add((below + 1) * stride, fraction);
    return taps;
  }

  /// In `max` mode ONNX takes the largest of a sample's four weighted corners, not their sum.
  static double largest_term(const Reader<double>& input, int64_t start, const AxisTaps& rows,
                             const AxisTaps& columns) {
    double largest = rows.count * columns.count < 4 ? 0 : -std::numeric_limits<double>::infinity();
    for (size_t y = 0; y < rows.count; ++y) {
      for (size_t x = 0; x < columns.count; ++x) {
        const double value = input[start + rows.offsets[y] + columns.offsets[x]];
        largest = std::max(largest, rows.weights[y] * columns.weights[x] * value);
      }
    }
    return largest;
  }

  double pool_bin(const Reader<double>& input, sdk::Dims dims, int64_t start, Interval rows,
                  Interval columns) const {
    const int64_t height = sample_count(rows);
    const int64_t width = sample_count(columns);
    if (height * width == 0) return 0;
    double result = is_max_ ? -std::numeric_limits<double>::infinity() : 0;
    for (int64_t y = 0; y < height; ++y) {
      std::array<AxisTaps, 2> taps{sample(rows, y, height, dims[2], dims[3])};
      for (int64_t x = 0; x < width; ++x) {
        taps[1] = sample(columns, x, width, dims[3], 1);
        result = is_max_ ? std::max(result, largest_term(input, start, taps[0], taps[1]))
                         : result + interpolate(input, start, taps);
      }
    }
    return is_max_ ? result : result / static_cast<double>(height * width);
  }

  bool is_max_;
  bool is_half_pixel_;
  double sampling_ratio_;
  double scale_;
};

class MaxRoiPool {
 public:
  explicit MaxRoiPool(const sdk::Node& node) : scale_(node.attribute<double>("spatial_scale")) {}

  void run(sdk::RunContext& context) const {
    const sdk::Dims dims = context.input(0).dims();
    const sdk::Dims bins = context.output(0).dims();
    const Reader<double> input(context.input(0));
    const Reader<double> regions(context.input(1));
    for (int64_t i = 0; i < bins[0]; ++i) {
      pool_region(context, i, checked_image(regions[5 * i], dims[0]),
                  extent(regions[5 * i + 2], regions[5 * i + 4], bins[2]),
                  extent(regions[5 * i + 1], regions[5 * i + 3], bins[3]),
                  [&](int64_t start, Interval rows, Interval columns) {
                    return pool_bin(input, dims, start, rows, columns);
                  });
    }
  }

 private:
  /// Corners go to whole pixels, and both belong to the region.
  Extent extent(double first, double last, int64_t bins) const {
    const double start = std::round(scaled_corner(first, scale_));
    const double size = std::round(scaled_corner(last, scale_)) - start + 1;
    return {start, std::max(size, 1.0) / static_cast<double>(bins)};
  }

  /// The first pixel that a bin touches, and the one after its last.
  static std::pair<int64_t, int64_t> pixels(Interval bin, int64_t size) {
    // An edge is a fraction with a small denominator, so one this near a whole number is whole.
    constexpr double slack = 1e-9;
    const auto inside = [&](double edge) {
      return static_cast<int64_t>(std::clamp(edge, 0.0, static_cast<double>(size)));
    };
    return {inside(std::floor(bin.start + slack)), inside(std::ceil(bin.start + bin.size - slack))};
  }

  /// A bin that lies outside the image gives zero.
  static double pool_bin(const Reader<double>& input, sdk::Dims dims, int64_t start, Interval rows,
                         Interval columns) {
    const auto [top, bottom] = pixels(rows, dims[2]);
    const auto [left, right] = pixels(columns, dims[3]);
    if (top >= bottom || left >= right) return 0;
    double largest = -std::numeric_limits<double>::infinity();
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) {
        largest = std::max(largest, input[start + y * dims[3] + x]);
      }
    }
    return largest;
  }

  double scale_;
};

}  // namespace

void add_roi_pools(sdk::Backend& backend) {
  backend.add_kernel<RoiAlign>("RoiAlign", TENON_DTYPE_ANY);
  backend.add_kernel<MaxRoiPool>("MaxRoiPool", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
