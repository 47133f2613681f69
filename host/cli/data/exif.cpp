// Finds the EXIF block of a JPEG or PNG file, and the orientation tag in it.
#include "cli/data/exif.hpp"

#include <algorithm>
#include <array>

namespace tenon::cli {
namespace {

using namespace std::string_view_literals;

/// As much of the range as there is.
std::string_view slice(std::string_view bytes, size_t offset, size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

/// An unsigned number of `width` bytes; 0 if they are not all there.
size_t number_at(std::string_view bytes, size_t offset, size_t width, bool big_endian = true) {
  const std::string_view digits = slice(bytes, offset, width);
  if (digits.size() < width) return 0;
  size_t number = 0;
  for (size_t i = 0; i < width; ++i) {
    number = number * 256 + static_cast<unsigned char>(digits[big_endian ? i : width - 1 - i]);
  }
  return number;
}

/// A segment is a marker, a length that counts itself, and data.
std::string_view find_in_jpeg(std::string_view file) {
  constexpr size_t application_1 = 0xFFE1;
  constexpr size_t start_of_scan = 0xFFDA;
  constexpr std::string_view label = "Exif\0\0"sv;
  for (size_t offset = 2; offset < file.size();) {
    const size_t marker = number_at(file, offset, 2);
    const size_t length = number_at(file, offset + 2, 2);
    if (marker == start_of_scan || length < 2) break;
    const std::string_view data = slice(file, offset + 4, length - 2);
    if (marker == application_1 && data.starts_with(label)) return data.substr(label.size());
    offset += 2 + length;
  }
  return {};
}

/// A chunk is a length, a name, data and a checksum.
std::string_view find_in_png(std::string_view file) {
  for (size_t offset = 8; offset < file.size();) {
    const size_t length = number_at(file, offset, 4);
    if (slice(file, offset + 4, 4) == "eXIf") return slice(file, offset + 8, length);
    offset += 12 + length;
  }
  return {};
}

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
  const bool is_jpeg = file.starts_with('\xFF');
  const size_t tag = orientation_tag(is_jpeg ? find_in_jpeg(file) : find_in_png(file));
  return tag < by_tag.size() ? by_tag[tag] : Orientation{};
}

}  // namespace tenon::cli
