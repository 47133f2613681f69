// Writes a .tenon file.
#pragma once

#include <tenon/ext/tune.h>

#include <exception>

#include "core/import/import.hpp"
#include "core/store/draft_file.hpp"
#include "core/store/file/prepared.hpp"

namespace tenon::core {

/// To save a graph: `FileWriter(path, model).publish()`.
class FileWriter {
 public:
  /// Writes a draft of a model that is not scheduled. `path` stays as it is until publish().
  FileWriter(const std::string& path, const ImportedModel& model);

  /// The draft can be loaded from here.
  const std::string& draft_path() const { return draft_.path(); }

  /// Adds entries to the prepared section. It keeps a failure for publish() to throw.
  Recorder recorder(tenon_tune_effort tune);

  void publish();

 private:
  uint64_t append(std::span<const std::byte> bytes);
  Extent append_with_checksum(std::span<const std::byte> bytes);
  void add_to_chunk(std::span<const std::byte> bytes);
  void flush();

  DraftFile draft_;
  FileHeader header_;
  std::vector<std::byte> chunk_;  // the last bytes, which are not yet in the draft
  uint64_t size_ = 0;
  PreparedIndex index_;
  std::exception_ptr failure_;
};

}  // namespace tenon::core
