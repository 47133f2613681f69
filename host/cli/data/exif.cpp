// Finds the orientation tag in the EXIF block of a JPEG or PNG file.
#include "cli/data/exif.hpp"

#include <array>

#include "cli/data/picture_parts.hpp"

namespace tenon::cli {
namespace {

/// The block is a TIFF header that points to a count and entries of 12 bytes. 0 for no tag.
size_t orientation_tag(std::string_view block) {
  constexpr size_t orientation = 0x0112;
  const bool big_endian = block.starts_with("MM");
  const size_t directory = number_at(block, 4, 4, big_endian);
  for (size_t i = 0, count = number_at(block, directory, 2, big_endian); i < count; ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (number_at(block, entry, 2, big_endian) == orientation) {
      return number_at(block, entry + 8, 2, big_endian);
    }
  }
  return 0;
}

}  // namespace

Orientation read_orientation(std::string_view file) {
  constexpr std::array<Orientation, 9> by_tag = {{
      {},
      {},
      {.mirror_x = true},
      {.mirror_x = true, .mirror_y = true},
      {.mirror_y = true},
      {.swap_axes = true},
      {.swap_axes = true, .mirror_y = true},
      {.swap_axes = true, .mirror_x = true, .mirror_y = true},
      {.swap_axes = true, .mirror_x = true},
  }};
  const size_t tag = orientation_tag(find_exif_block(file));
  return tag < by_tag.size() ? by_tag[tag] : Orientation{};
}

}  // namespace tenon::cli
