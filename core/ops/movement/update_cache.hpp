// UpdateCache: new entries join a cache along one axis. Of a carried state, it can be done in
// place.
#pragma once

#include "core/ops/rule_context.hpp"
#include "core/raster/region.hpp"

namespace tenon::core {

/// What one update moves. A cache may lie in memory that has `room` for more along its axis than it
/// holds, and regions then count the elements of that memory. Their sources are the op's inputs.
class CacheUpdate {
 public:
  enum Input : int32_t { past, fresh, starts, least_length, filler };

  /// Every dimension and shaping input is known. Throws if an entry would fall outside the cache.
  explicit CacheUpdate(const RuleContext& context);

  int64_t old_length() const { return old_length_; }
  int64_t length() const { return length_; }

  /// What stays of the past.
  Regions kept(int64_t old_room, int64_t room) const;
  /// The new entries, and the filler around them.
  Regions written(int64_t room) const;
  /// From the past: what `written` replaces, one part after another.
  Regions replaced(int64_t room) const;
  /// From the updated memory: the whole result.
  Region result(int64_t room) const;

 private:
  /// Some neighbouring positions on the axis, in some neighbouring items of the batch.
  struct Span {
    int64_t first_item;
    int64_t items;
    int64_t begin;
    int64_t count;
    Input source;
    int64_t source_begin;
  };

  void add_items(int64_t first_item, int64_t items, int64_t start, bool is_circular);
  Region region(const Span& span, int64_t source_room, int64_t room) const;

  int64_t old_length_;
  int64_t length_;
  int64_t fresh_length_;
  int64_t batch_ = 1;
  int64_t rows_;   // of one item
  int64_t entry_;  // the elements at one position of a row
  boost::container::small_vector<Span, 4> spans_;
};

/// For an UpdateCache: whether its result can be longer than its past.
inline bool is_growing_cache(const Node& node) {
  return !node.input(CacheUpdate::starts) || node.input(CacheUpdate::least_length);
}

}  // namespace tenon::core
