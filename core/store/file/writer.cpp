// Appends a file's parts in order: the header, tensors, the graph, prepared entries, their index.
#include "core/store/file/writer.hpp"

#include <algorithm>
#include <cstring>

#include "core/store/file/graph_section.hpp"
#include "core/system/checksum.hpp"

namespace tenon::core {
namespace {

/// Bytes that are written in whole, aligned huge pages stay in the page cache as such, and are then
/// mapped with one fault each.
constexpr size_t chunk_size = size_t{2} << 20;

constexpr auto as_umask_allows = std::filesystem::perms{0666};

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes.empty() || (bytes[0] == std::byte{0} &&
                           std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

FileWriter::FileWriter(const std::string& path, const ImportedModel& model)
    : draft_(path, as_umask_allows) {
  const auto header_bytes = std::as_bytes(std::span(&header_, 1));
  append(header_bytes);
  header_.graph = append_with_checksum(write_graph_section(
      model, [this](std::span<const std::byte> bytes) { return append(bytes); }));
  flush();
  draft_.write(0, header_bytes);
}

Recorder FileWriter::recorder(tenon_tune_effort tune) {
  index_.tune = tune;
  return [this](const EntryName& name, std::span<const std::byte> bytes) {
    if (failure_) return;
    try {
      const auto known = index_.entries.find(name);
      if (known != index_.entries.end() && known->second.checksum == checksum(bytes)) return;
      index_.entries[name] = append_with_checksum(bytes);
    } catch (...) {
      failure_ = std::current_exception();
    }
  };
}

void FileWriter::publish() {
  if (failure_) std::rethrow_exception(failure_);
  const bool is_prepared = !index_.entries.empty();
  if (is_prepared) header_.prepared = append_with_checksum(write_index(index_));
  flush();
  // Without a stamp, a model gives the same bytes each time.
  draft_.seal(0, [&](uint64_t stamp) {
    header_.stamp = is_prepared ? stamp : 0;
    return header_;
  });
  draft_.publish();
}

uint64_t FileWriter::append(std::span<const std::byte> bytes) {
  static constexpr std::array<std::byte, file_alignment> padding{};
  add_to_chunk(
      std::span(padding).first((file_alignment - size_ % file_alignment) % file_alignment));
  const uint64_t offset = size_;
  add_to_chunk(bytes);
  return offset;
}

Extent FileWriter::append_with_checksum(std::span<const std::byte> bytes) {
  return {append(bytes), bytes.size(), checksum(bytes)};
}

void FileWriter::add_to_chunk(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min<size_t>(bytes.size(), chunk_size - size_ % chunk_size);
    chunk_.insert(chunk_.end(), bytes.data(), bytes.data() + count);
    bytes = bytes.subspan(count);
    size_ += count;
    if (size_ % chunk_size == 0) flush();
  }
}

void FileWriter::flush() {
  if (is_all_zero(chunk_)) {
    draft_.resize(size_);
  } else {
    draft_.write(size_ - chunk_.size(), chunk_);
  }
  chunk_.clear();
}

}  // namespace tenon::core
