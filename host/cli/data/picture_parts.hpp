// Takes JPEG and PNG files apart, and finds the damage that stb would decode without a word.
#pragma once

#include <string_view>

namespace tenon::cli {

/// A TIFF header and what follows it; empty if the file has none.
std::string_view find_exif_block(std::string_view file);

/// Fails for a PNG with a wrong checksum, and for a JPEG without a scan or the tables to decode it.
void check_picture_parts(std::string_view file);

/// An unsigned number of `width` bytes; 0 if they are not all there.
size_t number_at(std::string_view bytes, size_t offset, size_t width, bool big_endian = true);

}  // namespace tenon::cli
