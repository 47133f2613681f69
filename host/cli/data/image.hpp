// Decodes and resizes PNG and JPEG pictures.
#pragma once

#include <string_view>
#include <vector>

namespace tenon::cli {

struct Image {
  int width = 0;
  int height = 0;
  int channels = 0;
  std::vector<float> samples;  // [height, width, channels], from 0 to 255 whatever the bit depth
};

bool is_image(std::string_view bytes);

/// Upright, as grey, RGB or RGBA for 1, 3 or 4 channels.
Image decode_image(std::string_view bytes, int channels);

/// Bilinear, and averaging where it shrinks. With a `crop` of 0 the whole picture is stretched to
/// fit. Otherwise the source is that fraction of the largest central box of the target's aspect.
Image resize_image(const Image& image, int width, int height, double crop);

}  // namespace tenon::cli
