// Walks the segments of a JPEG file (ITU T.81, annex B) and the chunks of a PNG file.
#include "cli/data/picture_parts.hpp"

#include <boost/crc.hpp>

#include <algorithm>
#include <vector>

#include "cli/failure.hpp"

namespace tenon::cli {
namespace {

using namespace std::string_view_literals;

struct PicturePart {
  std::string_view name;  // a PNG's four letters, or the second byte of a JPEG's marker
  std::string_view data;
  size_t checksum = 0;  // a PNG's
};

/// As much of the range as there is.
std::string_view slice(std::string_view bytes, size_t offset, size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

bool is_jpeg(std::string_view file) {
  return file.starts_with('\xFF');
}

/// A segment is a marker, a length that counts itself, and data. Padding or coded pixels may
/// follow.
std::vector<PicturePart> jpeg_segments(std::string_view file) {
  constexpr size_t end_of_image = 0xD9;
  std::vector<PicturePart> segments;
  for (size_t offset = 0; offset < file.size(); offset = file.find('\xFF', offset + 1)) {
    const size_t code = number_at(file, offset + 1, 1);
    if (code == end_of_image) break;
    // A stuffed byte, a fill byte, a restart or the start of the image.
    if (code == 0 || code == 0xFF || (code >= 0xD0 && code <= 0xD8)) continue;
    const size_t length = number_at(file, offset + 2, 2);
    if (length < 2) break;
    segments.push_back({slice(file, offset + 1, 1), slice(file, offset + 4, length - 2)});
    offset += 1 + length;
  }
  return segments;
}

/// A chunk is a length, a name, data and a checksum. One that is cut short is left out.
std::vector<PicturePart> png_chunks(std::string_view file) {
  std::vector<PicturePart> chunks;
  for (size_t offset = 8; chunks.empty() || chunks.back().name != "IEND";) {
    const size_t length = number_at(file, offset, 4);
    if (offset + 12 + length > file.size()) break;
    chunks.push_back({slice(file, offset + 4, 4), slice(file, offset + 8, length),
                      number_at(file, offset + 8 + length, 4)});
    offset += 12 + length;
  }
  return chunks;
}

/// A table is its number, 16 counts of codes, and a byte for each code. stb trusts the counts.
void check_huffman_tables(std::string_view tables) {
  constexpr size_t head = 17;
  while (!tables.empty()) {
    size_t codes = 0;
    for (size_t i = 1; i < head; ++i) codes += number_at(tables, i, 1);
    if (codes > 256 || head + codes > tables.size()) {
      bad_input("cannot decode the picture: a Huffman table is damaged");
    }
    tables.remove_prefix(head + codes);
  }
}

/// Without one of these segments, stb gives whatever its memory held.
void check_jpeg(std::string_view file) {
  constexpr std::string_view huffman = "\xC4";
  const std::vector<PicturePart> segments = jpeg_segments(file);
  const auto require = [&](std::string_view name, std::string_view what) {
    if (std::ranges::count(segments, name, &PicturePart::name) != 0) return;
    bad_input("cannot decode the picture: it has no {}", what);
  };
  require("\xDA", "pixels");
  require("\xDB", "quantisation table");
  require(huffman, "Huffman table");
  for (const PicturePart& segment : segments) {
    if (segment.name == huffman) check_huffman_tables(segment.data);
  }
}

/// Like libpng, this passes over an ancillary chunk, whose name starts with a small letter.
void check_png(std::string_view file) {
  for (const PicturePart& chunk : png_chunks(file)) {
    if (chunk.name.front() >= 'a') continue;
    boost::crc_32_type sum;
    sum.process_bytes(chunk.name.data(), chunk.name.size());
    sum.process_bytes(chunk.data.data(), chunk.data.size());
    if (sum.checksum() != chunk.checksum) {
      bad_input("cannot decode the picture: its {} chunk has a wrong checksum", chunk.name);
    }
  }
}

}  // namespace

/// The label belongs to JPEG, but some programs copy it into a PNG.
std::string_view find_exif_block(std::string_view file) {
  constexpr std::string_view label = "Exif\0\0"sv;
  for (const PicturePart& part : is_jpeg(file) ? jpeg_segments(file) : png_chunks(file)) {
    if (part.name != "\xE1" && part.name != "eXIf") continue;
    if (part.data.starts_with(label)) return part.data.substr(label.size());
    if (part.name == "eXIf") return part.data;
  }
  return {};
}

void check_picture_parts(std::string_view file) {
  is_jpeg(file) ? check_jpeg(file) : check_png(file);
}

size_t number_at(std::string_view bytes, size_t offset, size_t width, bool big_endian) {
  const std::string_view digits = slice(bytes, offset, width);
  if (digits.size() < width) return 0;
  size_t number = 0;
  for (size_t i = 0; i < width; ++i) {
    number = number * 256 + static_cast<unsigned char>(digits[big_endian ? i : width - 1 - i]);
  }
  return number;
}

}  // namespace tenon::cli
