// The first bytes of a .tenon file, which say where the rest is.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace tenon::core {

/// The newest version that this code reads, and the one that it writes.
inline constexpr uint32_t file_version = 1;
/// Every tensor, entry and section starts at a multiple of this.
inline constexpr uint64_t file_alignment = 64;
/// In place of the index of a value.
inline constexpr int32_t omitted_operand = -1;

/// Some of a file's bytes, and their checksum.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

struct FileHeader {
  std::array<char, 8> magic = {'\x89', 'T', 'E', 'N', 'O', 'N', '\r', '\n'};
  uint32_t version = file_version;
  uint32_t reserved = 0;
  Extent graph;
  Extent prepared;     // its index; empty if the file is not prepared
  uint64_t stamp = 0;  // the file_stamp of a prepared file, as it was written
};

static_assert(sizeof(FileHeader) == 72 && std::endian::native == std::endian::little);

bool is_tenon_file(std::span<const std::byte> file);

/// Throws if the file is cut short or is of a newer version.
FileHeader read_header(std::span<const std::byte> file);

/// Throws unless the bytes lie in the file and are aligned.
std::span<const std::byte> locate(std::span<const std::byte> file, uint64_t offset, uint64_t size);
/// The same, and they must match their checksum.
std::span<const std::byte> locate_intact(std::span<const std::byte> file, const Extent& extent);
/// The same, and they must be few enough for FlatBuffers.
std::span<const uint8_t> locate_buffer(std::span<const std::byte> file, const Extent& extent);

}  // namespace tenon::core
