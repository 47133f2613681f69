// The prepared section of a .tenon file: entries of the store, made for one machine.
#pragma once

#include <map>

#include "core/import/tenon/header.hpp"
#include "core/options.hpp"
#include "core/store/entry.hpp"
#include "core/system/mapped_file.hpp"

namespace tenon::core {

struct PreparedIndex {
  std::map<EntryName, Extent> entries;
  tenon_tune_effort tune = TENON_TUNE_OFF;
};

/// As prepared.fbs says.
std::vector<std::byte> write_index(const PreparedIndex& index);

/// The section is only a help, so whatever is wrong with it is logged and passed over.
///
/// A file is *native* while it is the very one that was written, by its stamp. Any other may have
/// been damaged on its way or made by a stranger: its packed weights must match their checksums,
/// and its opaque entries, which may be machine code, are not used.
class PreparedSection {
 public:
  PreparedSection(std::shared_ptr<const MappedFile> file, PreparedUse use, Log log);

  std::span<const std::byte> file() const { return std::as_bytes(std::span(file_->bytes())); }
  bool empty() const { return index_.entries.empty(); }
  tenon_tune_effort tune() const { return index_.tune; }

  /// In the mapping, with a null pointer if there is no such entry that may be used.
  std::span<const std::byte> find(const EntryName& name);

  /// Logs how much has been of use.
  void report() const;

 private:
  std::shared_ptr<const MappedFile> file_;
  Log log_;
  PreparedIndex index_;
  // Of the packed weights that were asked for.
  size_t used_count_ = 0;
  size_t missed_count_ = 0;
  bool checks_packed_ = true;
  bool gives_opaque_ = false;
};

}  // namespace tenon::core
