// Resize's coordinate transforms and filter weights.
#include "common/resize_geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenon::common {
namespace {

constexpr size_t roi_input = 1;
constexpr size_t scales_input = 2;
constexpr size_t sizes_input = 3;

bool is_given(const sdk::Operands& operands, size_t input) {
  return operands.has_input(input) && operands.input(input).count() != 0;
}

}  // namespace

/// How one axis changes. The scale is the fraction `to / from`, kept apart so that each coordinate
/// is one division of exact numbers: a tie in real numbers is then a tie in doubles.
struct ResizeGeometry::Scaling {
  double input;
  double output;
  double to = 1;
  double from = 1;
  /// A float32 scale stands for a number that it misses by up to half its last bit.
  bool is_approximate = false;
  double roi_begin = 0;
  double roi_end = 1;

  double divide(double value) const {
    const double quotient = value * from / to;
    return is_approximate ? static_cast<float>(quotient) : quotient;
  }

  /// The output's length before it was made whole.
  double exact_output() const {
    const double length = input * to / from;
    return static_cast<float>(length) == output ? output : length;
  }
};

ResizeGeometry::ResizeGeometry(const sdk::Node& node)
    : mode_(node.choice<Mode>("mode", {"nearest", "linear", "cubic"})),
      transform_(node.choice<Transform>(
          "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
           "align_corners", "asymmetric", "tf_crop_and_resize"})),
      rounding_(node.choice<Rounding>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      aspect_(node.choice<Aspect>("keep_aspect_ratio_policy",
                                  {"stretch", "not_larger", "not_smaller"})),
      antialias_(node.attribute<bool>("antialias") && mode_ != Mode::nearest),
      exclude_outside_(node.attribute<bool>("exclude_outside")),
      cubic_coefficient_(node.attribute<double>("cubic_coeff_a")),
      extrapolation_value_(node.attribute<double>("extrapolation_value")),
      axes_(node.attributes<int64_t>("axes")) {}

std::vector<ResizeAxis> ResizeGeometry::resolve(const sdk::Operands& operands) const {
  std::vector<ResizeAxis> axes;
  for (const Scaling& scaling : scalings(operands)) axes.push_back(tabulate(scaling));
  return axes;
}

std::vector<ResizeGeometry::Scaling> ResizeGeometry::scalings(const sdk::Operands& operands) const {
  const sdk::Dims input = operands.input(0).dims();
  const sdk::Dims output = operands.output(0).dims();
  std::vector<Scaling> result;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    result.push_back({static_cast<double>(input[axis]), static_cast<double>(output[axis])});
  }
  const size_t count = axes_.empty() ? input.size() : axes_.size();
  const auto listed = [&](size_t i) -> Scaling& {
    return result[axes_.empty() ? i : (axes_[i] + input.size()) % input.size()];
  };
  const bool has_sizes = is_given(operands, sizes_input);
  for (size_t i = 0; i < count; ++i) {
    Scaling& scaling = listed(i);
    scaling.to = operands.input(has_sizes ? sizes_input : scales_input).read<double>(i);
    scaling.from = has_sizes ? scaling.input : 1;
    scaling.is_approximate = !has_sizes && mode_ == Mode::nearest;
    if (!may_extrapolate() || !is_given(operands, roi_input)) continue;
    scaling.roi_begin = operands.input(roi_input).read<double>(i);
    scaling.roi_end = operands.input(roi_input).read<double>(count + i);
  }
  if (!has_sizes || aspect_ == Aspect::stretch) return result;
  Scaling shared = listed(0);
  for (size_t i = 1; i < count; ++i) {
    const bool is_smaller = listed(i).to * shared.from < shared.to * listed(i).from;
    if (is_smaller == (aspect_ == Aspect::not_larger)) shared = listed(i);
  }
  for (size_t i = 0; i < count; ++i) {
    listed(i).to = shared.to;
    listed(i).from = shared.from;
  }
  return result;
}

double ResizeGeometry::source_coordinate(const Scaling& scaling, double position) const {
  const double last = scaling.input - 1;
  const bool is_single = scaling.output == 1;
  switch (transform_) {
    case Transform::half_pixel:
      return scaling.divide(position + 0.5) - 0.5;
    case Transform::half_pixel_symmetric:
      return scaling.divide(position + 0.5 - scaling.output / 2) + last / 2;
    case Transform::pytorch_half_pixel:
      return is_single ? 0 : scaling.divide(position + 0.5) - 0.5;
    case Transform::tf_half_pixel_for_nn:
      return scaling.divide(position + 0.5);
    case Transform::align_corners:
      return is_single ? 0 : position * last / (scaling.exact_output() - 1);
    case Transform::asymmetric:
      return scaling.divide(position);
    case Transform::tf_crop_and_resize:
      break;
  }
  if (is_single) return (scaling.roi_begin + scaling.roi_end) * last / 2;
  const double steps = scaling.exact_output() - 1;
  return (scaling.roi_begin * (steps - position) + scaling.roi_end * position) * last / steps;
}

double ResizeGeometry::nearest_index(double coordinate) const {
  switch (rounding_) {
    case Rounding::round_prefer_floor:
      return std::ceil(coordinate - 0.5);
    case Rounding::round_prefer_ceil:
      return std::floor(coordinate + 0.5);
    case Rounding::floor:
      return std::floor(coordinate);
    case Rounding::ceil:
      break;
  }
  return std::ceil(coordinate);
}

double ResizeGeometry::filter(double distance) const {
  if (mode_ == Mode::cubic) return cubic_weight(distance, cubic_coefficient_);
  return std::max(1 - std::abs(distance), 0.0);
}

/// Taps past the edge read the edge, or count for nothing with `exclude_outside`.
void ResizeGeometry::add_filter_taps(ResizeAxis& axis, double coordinate, double squeeze) const {
  const int64_t first = static_cast<int64_t>(std::floor(coordinate)) + 1 - axis.taps / 2;
  for (int64_t index = first; index < first + axis.taps; ++index) {
    const int64_t inside = std::clamp<int64_t>(index, 0, axis.input - 1);
    const double weight = filter((static_cast<double>(index) - coordinate) * squeeze);
    axis.indices.push_back(inside);
    axis.weights.push_back(exclude_outside_ && inside != index ? 0 : weight);
  }
  if (!antialias_ && !exclude_outside_) return;
  const std::span<double> weights = std::span(axis.weights).last(axis.taps);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0) return;
  for (double& weight : weights) weight /= total;
}

ResizeAxis ResizeGeometry::tabulate(const Scaling& scaling) const {
  ResizeAxis axis{static_cast<int64_t>(scaling.input), static_cast<int64_t>(scaling.output)};
  axis.unchanged = scaling.to == scaling.from && scaling.roi_begin == 0 && scaling.roi_end == 1;
  // Antialiasing stretches the filter over all the inputs that one output stands for.
  const double squeeze = antialias_ ? std::min(scaling.to / scaling.from, 1.0) : 1;
  const double radius = mode_ == Mode::cubic ? 2 : 1;
  const bool is_filtered = mode_ != Mode::nearest && !axis.unchanged;
  if (is_filtered) axis.taps = 2 * static_cast<int64_t>(std::ceil(radius / squeeze));
  axis.indices.reserve(static_cast<size_t>(axis.output * axis.taps));
  axis.weights.reserve(axis.indices.capacity());
  for (int64_t i = 0; i < axis.output; ++i) {
    const auto position = static_cast<double>(i);
    double coordinate = axis.unchanged ? position : source_coordinate(scaling, position);
    if (may_extrapolate() && !(coordinate >= 0 && coordinate <= scaling.input - 1)) {
      axis.outside.resize(axis.output);
      axis.outside[i] = 1;
      coordinate = 0;
    }
    if (is_filtered) {
      add_filter_taps(axis, coordinate, squeeze);
    } else {
      const double index = std::clamp(nearest_index(coordinate), 0.0, scaling.input - 1);
      axis.indices.push_back(static_cast<int64_t>(index));
      axis.weights.push_back(1);
    }
  }
  return axis;
}

double cubic_weight(double distance, double a) {
  const double x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

}  // namespace tenon::common
