// Decodes and resizes PNG and JPEG pictures with stb.
#include "cli/data/image.hpp"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <limits>

#include "cli/data/exif.hpp"
#include "cli/data/picture_parts.hpp"
#include "cli/failure.hpp"

namespace tenon::cli {
namespace {

/// stb counts a picture's bytes in an int.
size_t checked_sample_count(int width, int height, int channels) {
  const auto pixels = static_cast<size_t>(width) * static_cast<size_t>(height);
  const auto depth = static_cast<size_t>(channels);
  if (pixels > std::numeric_limits<int>::max() / sizeof(float) / depth) {
    bad_input("a picture of {}x{} pixels is too large", width, height);
  }
  return pixels * depth;
}

Image blank_image(int width, int height, int channels) {
  return {width, height, channels,
          std::vector<float>(checked_sample_count(width, height, channels))};
}

Image make_upright(const stbi_us* stored, int width, int height, int channels, Orientation way) {
  constexpr float sixteen_to_eight_bits = 257;
  Image image =
      blank_image(way.swap_axes ? height : width, way.swap_axes ? width : height, channels);
  auto target = image.samples.begin();
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      ptrdiff_t column = way.swap_axes ? y : x;
      ptrdiff_t row = way.swap_axes ? x : y;
      if (way.mirror_x) column = width - 1 - column;
      if (way.mirror_y) row = height - 1 - row;
      for (const stbi_us sample : std::span(stored + (row * width + column) * channels, channels)) {
        *target++ = static_cast<float>(sample) / sixteen_to_eight_bits;
      }
    }
  }
  return image;
}

}  // namespace

bool is_image(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") || bytes.starts_with("\xFF\xD8\xFF");
}

Image decode_image(std::string_view bytes, int channels) {
  if (bytes.size() > std::numeric_limits<int>::max()) bad_input("the picture is over 2 GiB");
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const auto* file = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  check_picture_parts(bytes);
  if (stbi_info_from_memory(file, size, &width, &height, &stored_channels) != 0) {
    checked_sample_count(width, height, channels);
  }
  const std::unique_ptr<stbi_us, void (*)(void*)> stored(
      stbi_load_16_from_memory(file, size, &width, &height, &stored_channels, channels),
      stbi_image_free);
  if (!stored) {
    const char* reason = stbi_failure_reason();
    bad_input("cannot decode the picture: {}", reason == nullptr ? "it is damaged" : reason);
  }
  return make_upright(stored.get(), width, height, channels, read_orientation(bytes));
}

Image resize_image(const Image& image, int width, int height, double crop) {
  double width_share = 1;
  double height_share = 1;
  if (crop > 0) {
    const double zoom = std::max(1.0 * width / image.width, 1.0 * height / image.height) / crop;
    width_share = width / zoom / image.width;
    height_share = height / zoom / image.height;
  }
  const auto left = static_cast<float>(std::max(0.0, (1 - width_share) / 2));
  const auto top = static_cast<float>(std::max(0.0, (1 - height_share) / 2));
  if (width == image.width && height == image.height && left == 0 && top == 0) return image;

  Image resized = blank_image(width, height, image.channels);
  const int done = stbir_resize_region(
      image.samples.data(), image.width, image.height, 0, resized.samples.data(), width, height, 0,
      STBIR_TYPE_FLOAT, image.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
      STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE, STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR,
      nullptr, left, top, 1 - left, 1 - top);
  if (done == 0) throw std::bad_alloc();
  return resized;
}

}  // namespace tenon::cli
