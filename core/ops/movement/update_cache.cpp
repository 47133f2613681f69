// The rules of UpdateCache, and the regions of one update.
#include "core/ops/movement/update_cache.hpp"

#include <algorithm>

#include "core/ops/movement/movement.hpp"

namespace tenon::core {
namespace {

size_t cache_axis(const RuleContext& context) {
  return normalise_axis(context.attributes().integer("axis"), context.rank(CacheUpdate::past));
}

void update_cache_types(RuleContext& context) {
  context.require_same_dtype({CacheUpdate::past, CacheUpdate::fresh, CacheUpdate::filler});
  context.require_dtype(CacheUpdate::starts, {TENON_INT64});
  context.require_dtype(CacheUpdate::least_length, {TENON_INT64});
  if (context.has_input(CacheUpdate::least_length) != context.has_input(CacheUpdate::filler)) {
    invalid("a length and a filler must be given together");
  }
}

Dim updated_length(const RuleContext& context, size_t axis) {
  const Dim old_length = context.shape(CacheUpdate::past)[axis];
  const bool has_length = context.has_input(CacheUpdate::least_length);
  if (!context.has_input(CacheUpdate::starts)) {
    if (has_length) invalid("a length needs start positions");
    return old_length + context.shape(CacheUpdate::fresh)[axis];
  }
  if (axis == 0) invalid("the sequence axis must not be the batch axis");
  const Dim count = context.shape(CacheUpdate::starts, 1, "the start positions")[0];
  if (count != 1 && conflict(count, context.shape(CacheUpdate::past)[0])) {
    invalid("there are {} start positions for the cache {}", count.value(),
            to_string(context.shape(CacheUpdate::past)));
  }
  if (!has_length) return old_length;
  context.shape(CacheUpdate::least_length, 0, "the length");
  context.shape(CacheUpdate::filler, 0, "the filler");
  const std::optional<Shape> least = context.integers(CacheUpdate::least_length);
  return least ? max(old_length, least->at(0)) : Dim::unknown();
}

void update_cache_shapes(RuleContext& context) {
  const size_t axis = cache_axis(context);
  const Shape& past = context.shape(CacheUpdate::past);
  Shape shape = context.shape(CacheUpdate::fresh, past.size(), "the update");
  for (size_t i = 0; i < shape.size(); ++i) {
    if (i == axis) continue;
    if (conflict(shape[i], past[i])) {
      invalid("the update has the shape {}, which does not join the cache {} along axis {}",
              to_string(context.shape(CacheUpdate::fresh)), to_string(past), axis);
    }
    if (past[i].known()) shape[i] = past[i];
  }
  shape[axis] = updated_length(context, axis);
  context.set_shape(0, std::move(shape));
}

Regions update_cache_regions(RuleContext& context, size_t /*output*/) {
  const CacheUpdate update(context);
  Regions regions = update.kept(update.old_length(), update.length());
  for (Region& region : update.written(update.length())) regions.push_back(std::move(region));
  return regions;
}

}  // namespace

CacheUpdate::CacheUpdate(const RuleContext& context) {
  const size_t axis = cache_axis(context);
  const Shape& shape = context.output(0).shape;
  const bool has_starts = context.has_input(starts);
  old_length_ = context.shape(past)[axis].value();
  length_ = shape[axis].value();
  fresh_length_ = context.shape(fresh)[axis].value();
  rows_ = product(shape, has_starts ? 1 : 0, axis).value();
  entry_ = product(shape, axis + 1).value();
  if (!has_starts) {
    add_items(0, 1, old_length_, false);
    return;
  }
  batch_ = shape[0].value();
  const Tensor& given = *context.input(starts).constant;
  const auto start = [&](int64_t item) {
    return given.integer(given.count() == 1 ? 0 : static_cast<size_t>(item));
  };
  const bool is_circular = context.attributes().flag("circular");
  for (int64_t first = 0, end = 1; end <= batch_; ++end) {
    if (end < batch_ && start(end) == start(first)) continue;
    add_items(first, end - first, start(first), is_circular);
    first = end;
  }
}

void CacheUpdate::add_items(int64_t first_item, int64_t items, int64_t start, bool is_circular) {
  if (is_circular && length_ > 0) start = (start % length_ + length_) % length_;
  if (start < 0 || (is_circular ? 0 : start) > length_ - fresh_length_) {
    invalid("{} entries from position {} do not fit a cache of {}", fresh_length_, start, length_);
  }
  if (start > old_length_) {
    invalid("the new entries start at position {}, but the cache has only {}", start, old_length_);
  }
  const auto add = [&](Input source, int64_t begin, int64_t end, int64_t source_begin) {
    if (begin < end)
      spans_.push_back({first_item, items, begin, end - begin, source, source_begin});
  };
  const auto add_untouched = [&](int64_t begin, int64_t end) {
    add(past, begin, std::min(end, old_length_), begin);
    add(filler, std::max(begin, old_length_), end, 0);
  };
  const int64_t straight = std::min(fresh_length_, length_ - start);
  add(fresh, 0, fresh_length_ - straight, straight);
  add_untouched(fresh_length_ - straight, start);
  add(fresh, start, start + straight, 0);
  add_untouched(start + straight, length_);
}

Region CacheUpdate::region(const Span& span, int64_t source_room, int64_t room) const {
  const int64_t first_row = span.first_item * rows_;
  const int64_t step = span.source == filler ? 0 : 1;
  return {.source = span.source,
          .source_offset = (first_row * source_room + span.source_begin) * entry_ * step,
          .target_offset = (first_row * room + span.begin) * entry_,
          .axes = {{span.items * rows_, source_room * entry_ * step, room * entry_},
                   {span.count * entry_, step, 1}}};
}

Regions CacheUpdate::kept(int64_t old_room, int64_t room) const {
  Regions regions;
  for (const Span& span : spans_) {
    if (span.source == past) regions.push_back(region(span, old_room, room));
  }
  return regions;
}

Regions CacheUpdate::written(int64_t room) const {
  Regions regions;
  for (const Span& span : spans_) {
    if (span.source != past) regions.push_back(region(span, fresh_length_, room));
  }
  return regions;
}

Regions CacheUpdate::replaced(int64_t room) const {
  Regions regions;
  int64_t offset = 0;
  for (const Span& span : spans_) {
    const int64_t count = std::min(span.count, old_length_ - span.begin);
    if (span.source != fresh || count <= 0) continue;
    const Span old{span.first_item, span.items, 0, count, past, span.begin};
    regions.push_back(region(old, room, count));
    regions.back().target_offset = offset;
    offset += span.items * rows_ * count * entry_;
  }
  return regions;
}

Region CacheUpdate::result(int64_t room) const {
  return region({0, batch_, 0, length_, past, 0}, room, length_);
}

void add_cache_ops(Ops& ops) {
  ops.push_back({.name = "UpdateCache",
                 .inputs = {2, 5},
                 .defaults = {{"circular", 0}},
                 .other_attributes = {"axis"},
                 .shaping_inputs = inputs_at(CacheUpdate::starts, CacheUpdate::least_length),
                 .types = update_cache_types,
                 .shapes = update_cache_shapes,
                 .regions = update_cache_regions});
}

}  // namespace tenon::core
