// Resize's attributes and shaping inputs, turned into a table of taps for each axis.
#pragma once

#include <tenon/sdk/context.hpp>

#include <cstdint>
#include <vector>

namespace tenon::common {

/// Resize is separable. Along one axis, for each position o:
///   output[o] = sum over t < taps of weights[o * taps + t] * input[indices[o * taps + t]]
struct ResizeAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;              ///< 1 for nearest and for an unchanged axis
  std::vector<int64_t> indices;  ///< all inside the input
  std::vector<double> weights;   ///< may be zero
  /// Empty, or a flag for each position. An element that is outside on any axis is the
  /// extrapolation value. Only tf_crop_and_resize has such positions.
  std::vector<uint8_t> outside;
  bool unchanged = false;  ///< the output is the input; the tables say so too
};

class ResizeGeometry {
 public:
  enum class Mode : uint8_t { nearest, linear, cubic };

  explicit ResizeGeometry(const sdk::Node& node);

  Mode mode() const { return mode_; }
  bool may_extrapolate() const { return transform_ == Transform::tf_crop_and_resize; }
  double extrapolation_value() const { return extrapolation_value_; }

  /// An entry for every axis of the input. For a kernel's `resize`.
  std::vector<ResizeAxis> resolve(const sdk::Operands& operands) const;

 private:
  enum class Transform : uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    tf_half_pixel_for_nn,
    align_corners,
    asymmetric,
    tf_crop_and_resize
  };
  enum class Rounding : uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil };
  enum class Aspect : uint8_t { stretch, not_larger, not_smaller };
  struct Scaling;

  std::vector<Scaling> scalings(const sdk::Operands& operands) const;
  double source_coordinate(const Scaling& scaling, double position) const;
  double nearest_index(double coordinate) const;
  double filter(double distance) const;
  void add_filter_taps(ResizeAxis& axis, double coordinate, double squeeze) const;
  ResizeAxis tabulate(const Scaling& scaling) const;

  Mode mode_;
  Transform transform_;
  Rounding rounding_;
  Aspect aspect_;
  bool antialias_;
  bool exclude_outside_;
  double cubic_coefficient_;
  double extrapolation_value_;
  std::vector<int64_t> axes_;
};

/// Keys' cubic convolution kernel, whose slope at distance 1 is `a`.
double cubic_weight(double distance, double a);

}  // namespace tenon::common
