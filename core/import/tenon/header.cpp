// Checks a file's header, and the places that the file names.
#include "core/import/tenon/header.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "core/error.hpp"
#include "core/system/checksum.hpp"

namespace tenon::core {

bool is_tenon_file(std::span<const std::byte> file) {
  const auto magic = FileHeader().magic;
  return file.size() >= magic.size() && std::memcmp(file.data(), magic.data(), magic.size()) == 0;
}

FileHeader read_header(std::span<const std::byte> file) {
  FileHeader header;
  // Only the magic and the version keep their places in every version.
  const bool has_version = file.size() >= offsetof(FileHeader, reserved);
  std::memcpy(static_cast<void*>(&header), file.data(), std::min(file.size(), sizeof header));
  if (has_version && header.version > file_version) {
    unsupported(
        "it is a .tenon file of version {}, and this Tenon reads up to version {}; use a newer "
        "Tenon, or convert the original model with this one",
        header.version, file_version);
  }
  locate(file, 0, sizeof header);
  if (header.version == 0) invalid("it is damaged: its version is 0");
  return header;
}

std::span<const std::byte> locate(std::span<const std::byte> file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) {
    invalid("the file is truncated or damaged: it has {} bytes, but {} are needed from byte {}",
            file.size(), size, offset);
  }
  if (offset % file_alignment != 0) {
    invalid("the file is damaged: the offset {} is no multiple of {}", offset, file_alignment);
  }
  return file.subspan(offset, size);
}

std::span<const std::byte> locate_intact(std::span<const std::byte> file, const Extent& extent) {
  const std::span<const std::byte> bytes = locate(file, extent.offset, extent.size);
  if (checksum(bytes) != extent.checksum) {
    invalid("the file is damaged: the {} bytes from byte {} do not match their checksum",
            extent.size, extent.offset);
  }
  return bytes;
}

std::span<const uint8_t> locate_buffer(std::span<const std::byte> file, const Extent& extent) {
  constexpr uint64_t least = 8;  // the root's offset and the identifier
  if (extent.size < least || extent.size >= INT32_MAX) {
    invalid("the file is damaged: a section cannot have {} bytes", extent.size);
  }
  const std::span<const std::byte> bytes = locate_intact(file, extent);
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

}  // namespace tenon::core
