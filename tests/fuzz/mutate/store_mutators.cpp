// Changes .tenon and cache files, and gives them the checksums that a forger would.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>

#include "core/import/tenon/header.hpp"
#include "flat_tree.hpp"
#include "fuzz/targets.hpp"
#include "mutators.hpp"

namespace tenon::fuzz {
namespace {

using core::Extent;
using core::FileHeader;

uint64_t checksum_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

/// Empty if it starts past the end.
std::string_view part_of(std::string_view file, uint64_t offset, uint64_t size) {
  return file.substr(std::min<uint64_t>(offset, file.size()), size);
}

/// A .tenon file, taken apart.
class TenonFile {
 public:
  explicit TenonFile(std::string_view file) : bytes_(file) {
    if (file.size() < sizeof header_) return;
    std::memcpy(static_cast<void*>(&header_), file.data(), sizeof header_);
    // The index comes last. Sections that end the file are written anew, so that it does not grow.
    index = take(index_schema(), header_.prepared);
    graph = take(graph_schema(), header_.graph);
  }

  /// The elements of a tensor or of a prepared entry.
  void overwrite(Dice& dice) {
    Field& section = index && dice.one_in(2) ? *index : *graph;
    Fields offsets = find_all(section, [](const Field& field) { return field.name == "offset"; });
    if (offsets.empty()) return;
    const auto offset = static_cast<size_t>(dice.pick(offsets)->integer);
    std::string part(part_of(bytes_, offset, dice.one_in(4) ? SIZE_MAX : 32));
    mutate_elements(part, dice.one_in(2) ? 8 : 4, dice.one_in(3), dice);
    if (!part.empty()) bytes_.replace(offset, part.size(), part);
  }

  std::string write(Dice& dice) {
    header_.graph = append(graph_schema().write(*graph), dice);
    if (index) {
      for (Field* entry : find_tables(*index, "Entry")) seal(*entry);
      header_.prepared = append(index_schema().write(*index), dice);
    }
    bytes_.replace(0, sizeof header_, reinterpret_cast<const char*>(&header_), sizeof header_);
    return bytes_;
  }

  std::optional<Field> graph;
  std::optional<Field> index;

 private:
  static const FlatSchema& graph_schema() {
    static const FlatSchema schema("core/import/tenon/graph.fbs");
    return schema;
  }

  static const FlatSchema& index_schema() {
    static const FlatSchema schema("core/store/file/prepared.fbs");
    return schema;
  }

  std::optional<Field> take(const FlatSchema& schema, const Extent& extent) {
    std::optional<Field> tree = schema.parse(part_of(bytes_, extent.offset, extent.size));
    if (tree && extent.offset + extent.size + core::file_alignment > bytes_.size()) {
      bytes_.resize(std::max<size_t>(extent.offset, sizeof header_));
    }
    return tree;
  }

  void seal(Field& entry) const {
    if (!entry.find("offset") || !entry.find("size") || !entry.find("checksum")) return;
    entry.find("checksum")->integer = static_cast<int64_t>(
        checksum_of(part_of(bytes_, static_cast<uint64_t>(entry.find("offset")->integer),
                            static_cast<uint64_t>(entry.find("size")->integer))));
  }

  /// Now and then it is damaged first, for the verifier's sake.
  Extent append(std::string section, Dice& dice) {
    if (dice.one_in(20)) mutate_bytes(section);
    bytes_.append((0 - bytes_.size()) % core::file_alignment, '\0');
    const Extent extent{bytes_.size(), section.size(), checksum_of(section)};
    bytes_ += section;
    return extent;
  }

  std::string bytes_;
  FileHeader header_;
};

}  // namespace

bool mutate_tenon(std::string& file, std::string_view donor, Dice& dice) {
  TenonFile parts(file);
  if (!parts.graph) return false;
  Field& graph = *parts.graph;
  const Fields nodes = find_tables(graph, "Node");
  const auto is_shape = [](const Field& field) {
    return field.kind == Field::Kind::list && (field.name == "dims" || field.name == "hint");
  };
  if (TenonFile other(donor); other.graph) {
    graft(graph, *other.graph, dice);
  } else if (dice.one_in(5)) {
    mutate_shapes(find_all(graph, is_shape), dice);
  } else if (dice.one_in(5)) {
    parts.overwrite(dice);
  } else if (parts.index && dice.one_in(5)) {
    mutate_tree(*parts.index, dice);
  } else {
    mutate_tree(!nodes.empty() && dice.one_in(2) ? *dice.pick(nodes) : graph, dice);
  }
  file = parts.write(dice);
  return true;
}

bool mutate_cache(std::string& file, std::string_view /*donor*/, Dice& dice) {
  static const FlatSchema schema("core/store/cache.fbs");
  if (dice.one_in(8)) file = tuned_cache();
  std::string buffer(part_of(file, sizeof(uint64_t), SIZE_MAX));
  std::optional<Field> scope = schema.parse(buffer);
  if (scope && dice.one_in(2)) {
    mutate_tree(*scope, dice);
    buffer = schema.write(*scope);
  } else {
    mutate_bytes(buffer);
  }
  const uint64_t sum = checksum_of(buffer);
  file = std::string(reinterpret_cast<const char*>(&sum), sizeof sum) + buffer;
  return true;
}

}  // namespace tenon::fuzz
