// Finds out which way up a camera held a picture.
#pragma once

#include <string_view>

namespace tenon::cli {

/// How to find an upright picture's pixel (x, y) in the stored one: swap, then mirror.
struct Orientation {
  bool swap_axes = false;
  bool mirror_x = false;
  bool mirror_y = false;
};

/// From the EXIF data of a JPEG or PNG file. Upright if that is missing or damaged.
Orientation read_orientation(std::string_view file);

}  // namespace tenon::cli
