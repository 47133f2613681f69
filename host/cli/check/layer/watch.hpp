// The layer that stands between the host and the plugin under check.
//
// It wraps each creator that the plugin registers. A wrapper passes every call on unchanged, unless
// its model was loaded under a Regime.
#pragma once

#include <tenon/ext/partition.h>
#include <tenon/ext/subgraph.h>
#include <tenon/ext/tune.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <optional>

#include "cli/check/layer/guarded_run.hpp"

namespace tenon::cli {

/// A struct of the plugin's, whose revision may be smaller or larger than this program's.
template <class Struct>
Struct of_this_revision(const Struct& given) {
  Struct copy{};
  std::memcpy(&copy, &given, std::min(given.struct_size, sizeof copy));
  copy.struct_size = sizeof copy;
  return copy;
}

/// A backend's or a creator's table for an extension; all zero if it has none.
template <class Table, class Owner>
Table extension_of(const Owner& owner, const char* name) {
  const void* table = owner.extension ? owner.extension(owner.user_data, name) : nullptr;
  return table == nullptr ? Table{} : of_this_revision(*static_cast<const Table*>(table));
}

struct WatchedBackend {
  bool has_device() const { return device.struct_size != 0; }

  std::string name;
  tenon_backend abi;
  tenon_device device;
};

/// What has become of a creator's kernels in models that were loaded under a regime.
struct Tally {
  bool is_prepared = false;
  uint32_t offered_flags = 0;           // of all inputs together
  std::vector<std::string> candidates;  // that it has listed
  std::atomic<bool> has_run = false;
  std::atomic<bool> has_run_epilogue = false;
  std::atomic<bool> has_run_strided = false;
  std::atomic<bool> has_run_in_place = false;
};

struct WatchedCreator {
  const WatchedBackend* backend;
  std::string name;
  std::string op;
  tenon_creator abi;
  /// These two are as the host sees them.
  tenon_subgraph subgraph;
  tenon_partition partition;
  std::optional<Tally> tally{std::in_place};
  std::string refusal;  // its latest reason for declining
};

/// How the kernels of a model are chosen and run.
struct Regime {
  const WatchedBackend* backend = nullptr;
  /// The creator that is to have whatever it accepts; null leaves the choice to the host.
  const WatchedCreator* pinned = nullptr;
  /// Otherwise kernels work in the host's buffers, and runs wait a little to overlap one another.
  bool is_guarded = false;
  bool is_timed = false;    // calls are passed on unchanged
  bool is_strided = false;  // inputs that may have strides get them
  tenon_tune_effort listing = TENON_TUNE_OFF;
  std::string candidate;  // for the kernels that list it
};

struct Watch {
  std::string library;
  std::deque<WatchedBackend> backends;
  std::deque<WatchedCreator> creators;  // in order of registration
  Regime regime;                        // for the model that is being loaded
  Placement placement = Placement::margins;
};

/// There is one, as a process enters a plugin once.
Watch& watch();

/// Has this library's creators wrapped when it is loaded.
void start_watching(const std::string& library);

/// The creator that the host is given in place of this one.
tenon_creator wrap(WatchedCreator& creator);

}  // namespace tenon::cli
