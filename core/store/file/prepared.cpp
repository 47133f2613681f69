// Reads and writes the index, and decides which entries can be believed.
#include "core/store/file/prepared.hpp"

#include <set>

#include "core/error.hpp"
#include "prepared_generated.h"

namespace tenon::core {
namespace {

PreparedIndex read_index(std::span<const std::byte> file, const Extent& extent) {
  const std::span<const uint8_t> buffer = locate_buffer(file, extent);
  flatbuffers::Verifier verifier(buffer.data(), buffer.size());
  if (!stored::VerifyIndexBuffer(verifier)) invalid("its index is not one that this Tenon reads");
  const stored::Index& from = *stored::GetIndex(buffer.data());
  if (from.tune() < TENON_TUNE_OFF || from.tune() > TENON_TUNE_EXHAUSTIVE) {
    invalid("its tuning effort is not known");
  }
  // Entries can share their names, so a small index could otherwise ask for any amount of memory.
  size_t bytes_left = 64 * buffer.size();
  PreparedIndex index{.tune = from.tune()};
  for (const stored::Scope* scope : *from.scopes()) {
    for (const stored::Entry* entry : *scope->entries()) {
      const size_t bytes = size_t{scope->name()->size()} + entry->key()->size();
      if (bytes > bytes_left) invalid("its names are too long");
      bytes_left -= bytes;
      const EntryName name{EntryKind{entry->kind()}, scope->name()->str(), entry->key()->str()};
      index.entries[name] = {entry->offset(), entry->size(), entry->checksum()};
    }
  }
  return index;
}

}  // namespace

std::vector<std::byte> write_index(const PreparedIndex& index) {
  flatbuffers::FlatBufferBuilder builder;
  std::map<std::string, std::vector<flatbuffers::Offset<stored::Entry>>> by_scope;
  for (const auto& [name, extent] : index.entries) {
    by_scope[name.scope].push_back(stored::CreateEntry(
        builder, static_cast<uint8_t>(name.kind), builder.CreateString(name.key), extent.offset,
        extent.size, extent.checksum));
  }
  std::vector<flatbuffers::Offset<stored::Scope>> scopes;
  scopes.reserve(by_scope.size());
  for (const auto& [name, entries] : by_scope) {
    scopes.push_back(stored::CreateScopeDirect(builder, name.c_str(), &entries));
  }
  stored::FinishIndexBuffer(builder, stored::CreateIndexDirect(builder, &scopes, index.tune));
  const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return {bytes.begin(), bytes.end()};
}

PreparedSection::PreparedSection(std::shared_ptr<const MappedFile> file, PreparedUse use, Log log)
    : file_(std::move(file)), log_(std::move(log)) {
  const FileHeader header = read_header(this->file());
  if (header.prepared.size == 0 || use == PreparedUse::ignore) return;
  const bool is_native = header.stamp != 0 && header.stamp == file_->stamp();
  gives_opaque_ = is_native || use == PreparedUse::trust;
  checks_packed_ = !gives_opaque_ || use == PreparedUse::check;
  try {
    index_ = read_index(this->file(), header.prepared);
  } catch (const Error& error) {
    log_(TENON_LOG_WARNING, fmt::format("the prepared section is ignored: {}", error.what()));
  }
}

std::span<const std::byte> PreparedSection::find(const EntryName& name) {
  const bool is_packed = name.kind == EntryKind::packed;
  const auto found = index_.entries.find(name);
  if (found == index_.entries.end()) {
    missed_count_ += is_packed ? 1 : 0;
    return {};
  }
  if (name.kind == EntryKind::opaque && !gives_opaque_) return {};
  const Extent extent = found->second;
  try {
    const auto bytes = is_packed && !checks_packed_ ? locate(file(), extent.offset, extent.size)
                                                    : locate_intact(file(), extent);
    used_count_ += is_packed ? 1 : 0;
    return bytes;
  } catch (const Error& error) {
    log_(TENON_LOG_WARNING, fmt::format("a prepared entry is ignored: {}", error.what()));
    missed_count_ += is_packed ? 1 : 0;
    index_.entries.erase(found);
    return {};
  }
}

void PreparedSection::report() const {
  if (empty()) return;
  std::set<std::string_view> scopes;
  bool has_opaque = false;
  for (const auto& [name, extent] : index_.entries) {
    scopes.insert(name.scope);
    has_opaque = has_opaque || name.kind == EntryKind::opaque;
  }
  std::string text =
      fmt::format("{} of {} packed weights come from the file, {}; it is prepared for", used_count_,
                  used_count_ + missed_count_, checks_packed_ ? "each checked" : "unchecked");
  for (const std::string_view scope : scopes) text += fmt::format(" [{}]", scope);
  log_(TENON_LOG_INFO, text);
  if (!has_opaque || gives_opaque_) return;
  log_(TENON_LOG_WARNING,
       "the file's compiled programs are not used, since it may not have been written here; "
       "prepare it again, or set the option prepared to trust if you know where it comes from");
}

}  // namespace tenon::core
