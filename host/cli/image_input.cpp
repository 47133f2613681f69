// Turns a picture into the tensor that a model's input wants: its layout, size and normalisation.
#include "cli/image_input.hpp"

#include <algorithm>

#include "cli/data/image.hpp"
#include "cli/failure.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

constexpr int64_t longest_side = 1 << 16;
constexpr double smallest_crop = 0.01;

/// An input seen as a picture. Sizes that the model leaves open are TENON_UNKNOWN.
struct Geometry {
  size_t rank = 0;
  bool channels_last = false;
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
};

bool is_channel_count(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

/// As --shape gives them, else as the model declares them.
std::vector<int64_t> wanted_dims(const tenon_port& port, const Arguments& arguments) {
  for (const std::string& shape : arguments.texts("shape")) {
    if (shape.substr(0, shape.rfind('=')) == port.name) {
      return {port.hint_dims, port.hint_dims + port.hint_rank};
    }
  }
  if (port.rank == TENON_UNKNOWN) return {1, 3, TENON_UNKNOWN, TENON_UNKNOWN};
  return {port.dims, port.dims + port.rank};
}

Geometry find_geometry(const tenon_port& port, const Arguments& arguments) {
  std::vector<int64_t> dims = wanted_dims(port, arguments);
  const std::string shape = shape_text(dims);
  Geometry geometry{.rank = dims.size()};
  if (dims.size() == 4 && dims[0] <= 1) dims.erase(dims.begin());
  if (dims.size() == 2) dims.insert(dims.begin(), 1);
  if (dims.size() == 3) {
    const std::string layout = arguments.choice("layout", {"nchw", "nhwc"});
    const bool looks_last = !is_channel_count(dims[0]) && is_channel_count(dims[2]);
    geometry.channels_last = geometry.rank > 2 && (layout.empty() ? looks_last : layout == "nhwc");
    if (geometry.channels_last) std::rotate(dims.begin(), dims.begin() + 2, dims.end());
    geometry.channels = dims[0] == TENON_UNKNOWN ? 3 : dims[0];
    geometry.height = dims[1];
    geometry.width = dims[2];
  }
  const auto is_side = [](int64_t size) { return size != 0 && size <= longest_side; };
  if (!is_channel_count(geometry.channels) || !is_side(geometry.height) ||
      !is_side(geometry.width)) {
    bad_input(R"(input "{}" has the shape {}, which is not one picture of 1, 3 or 4 channels)",
              port.name, shape);
  }
  return geometry;
}

std::vector<int64_t> tensor_dims(const Geometry& geometry, const Image& image) {
  std::vector<int64_t> dims = {1, image.channels, image.height, image.width};
  if (geometry.channels_last) std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  return {dims.end() - static_cast<ptrdiff_t>(geometry.rank), dims.end()};
}

std::vector<double> per_channel(const Arguments& arguments, const std::string& flag,
                                double fallback, size_t channels) {
  std::vector<double> values = arguments.reals(flag);
  if (values.size() <= 1) values.resize(channels, values.empty() ? fallback : values[0]);
  if (values.size() != channels) {
    wrong_call("--{} has {} values, but the input has {} channels", flag, values.size(), channels);
  }
  return values;
}

/// From a normalised sample to an element: `real / step + zero`.
struct Encoding {
  double step = 1;
  double zero = 0;
};

/// A quantised input spreads a picture over all its integers, unless flags say what numbers it
/// takes.
Encoding find_encoding(const tenon_port& port, bool gives_reals) {
  if (gives_reals && port.scale > 0) return {port.scale, static_cast<double>(port.zero_point)};
  return {.zero = port.dtype == TENON_INT8 && port.scale > 0 ? -128.0 : 0.0};
}

Array normalise(const Image& image, const Geometry& geometry, const tenon_port& port,
                const Arguments& arguments) {
  const bool has_flags = arguments.has("scale") || arguments.has("mean") || arguments.has("std");
  const bool gives_reals = sdk::is_float(port.dtype) || (port.scale > 0 && has_flags);
  const Encoding encoding = find_encoding(port, gives_reals);
  const auto channels = static_cast<size_t>(image.channels);
  const double scale = arguments.real("scale").value_or(gives_reals ? 1.0 / 255 : 1.0);
  const std::vector<double> means = per_channel(arguments, "mean", 0, channels);
  const std::vector<double> deviations = per_channel(arguments, "std", 1, channels);
  if (std::count(deviations.begin(), deviations.end(), 0.0) > 0) wrong_call("--std must not be 0");

  Array array(port.dtype, tensor_dims(geometry, image));
  const size_t pixels = image.samples.size() / channels;
  for (size_t channel = 0; channel < channels; ++channel) {
    const bool swapped = arguments.has("bgr") && channels >= 3 && channel < 3;
    const size_t source = swapped ? 2 - channel : channel;
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      const double sample = image.samples[pixel * channels + source];
      const double real = (sample * scale - means[channel]) / deviations[channel];
      array.set(geometry.channels_last ? pixel * channels + channel : channel * pixels + pixel,
                real / encoding.step + encoding.zero);
    }
  }
  return array;
}

}  // namespace

FlagGroup image_flags() {
  return {"Pictures (samples of 0 to 255 become (sample * scale - mean) / std)",
          {
              {"scale", "X", "the default is 1/255, or 1 for an integer input"},
              {"mean", "R,G,B", "one value, or one for each channel; the default is 0"},
              {"std", "R,G,B", "one value, or one for each channel; the default is 1"},
              {"crop", "SHARE", "keep the aspect and take this share of the centre, as 0.875"},
              {"layout", "L", "nchw or nhwc; the default follows the input's shape"},
              {"bgr", nullptr, "put blue first"},
          }};
}

Array image_input(std::string_view file, const tenon_port& port, const Arguments& arguments) {
  const double crop = arguments.real("crop").value_or(0);
  if (arguments.has("crop") && (crop < smallest_crop || crop > 1)) {
    wrong_call("--crop takes a share from {} to 1", smallest_crop);
  }
  const Geometry geometry = find_geometry(port, arguments);
  const Image image = decode_image(file, static_cast<int>(geometry.channels));
  const int width = geometry.width > 0 ? static_cast<int>(geometry.width) : image.width;
  const int height = geometry.height > 0 ? static_cast<int>(geometry.height) : image.height;
  return normalise(resize_image(image, width, height, crop), geometry, port, arguments);
}

}  // namespace tenon::cli
