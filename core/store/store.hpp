// Keeps what is costly to make, for the life of a model and, given a folder, beyond it.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/graph/memory.hpp"
#include "core/options.hpp"
#include "core/store/entry.hpp"
#include "core/store/file/prepared.hpp"
#include "core/system/fork.hpp"

namespace tenon::core {

/// An entry is what this model has put, else the prepared file's, else the disk cache's, where each
/// scope is one file. Packed weights are never copied: they come from a prepared file, and go only
/// to the recorder. Any thread.
class Store {
 public:
  /// With no folder, nothing is read or written.
  Store(std::string folder, Log log) : folder_(std::move(folder)), log_(std::move(log)) {}
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  /// Before the model is prepared, if it comes from a .tenon file. `recorder` may be empty.
  void attach(std::shared_ptr<const MappedFile> file, PreparedUse use, Recorder recorder);
  /// Null unless a file has entries or is to get them.
  const PreparedSection* prepared() const { return prepared_ ? &*prepared_ : nullptr; }
  /// Logs how much of that file has been of use.
  void report();

  /// Aligned to 64 and valid while the store lives; with a null pointer if there is no such entry.
  std::span<const std::byte> find(const EntryName& name);
  void put(const EntryName& name, std::span<const std::byte> bytes);

  /// Writes what is new. A cache is only a help, so a failure is logged and no more.
  void save();

 private:
  struct Entry {
    std::span<const std::byte> bytes;
    bool is_new;  // this model has put it
    bool is_saved;
  };
  using Entries = std::map<std::string, Entry>;

  /// Does `work` under the lock, and only then tells the application what it has noticed.
  template <class Work>
  void locked(const Work& work);
  void note_failure(std::string_view what, const Error& error);

  std::span<const std::byte> look_up(const EntryName& name);
  void save(const std::string& scope, Entries& entries);
  Entries& open(const std::string& scope);
  std::span<const std::byte> keep(std::span<const std::byte> bytes);

  std::string folder_;
  Log log_;
  Mutex mutex_;
  std::vector<std::pair<tenon_log_level, std::string>> notices_;  // that wait for the lock's end
  std::map<std::string, Entries> scopes_;
  std::list<Memory> blocks_;
  std::optional<PreparedSection> prepared_;
  Recorder recorder_;
};

}  // namespace tenon::core
