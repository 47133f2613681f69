// Nests buffers and packs them into the arena.
#include "core/runtime/plan/buffers.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "core/error.hpp"
#include "core/runtime/fence.hpp"

namespace tenon::core {

Place Buffers::add(Buffer buffer) {
  buffers_.push_back(buffer);
  return {buffers_.size() - 1};
}

Place Buffers::add_free(size_t bytes, const Device* device) {
  // No offset can then overflow, whatever the limits are and whatever scratch a kernel asks for.
  constexpr size_t most_bytes = SIZE_MAX / 8;
  if (bytes > most_bytes - free_bytes_) {
    fail(TENON_ERROR_OUT_OF_MEMORY, "{} more bytes are too many for any memory", bytes);
  }
  free_bytes_ += bytes;
  return add({.base = first_arena_base + static_cast<Base>(space_of(device)), .bytes = bytes});
}

Place Buffers::add_fixed(const std::byte* address) {
  return add({.base = fixed_base, .address = address});
}

Place Buffers::add_import(Base base) {
  return add({.base = base});
}

Place Buffers::borrow(const Buffers& outline, Place place) {
  const Buffer& lent = outline.root(place);
  return add({.base = lent.base,
              .address = lent.address,
              .offset = lent.offset + outline.outermost(place).offset,
              .is_borrowed = lent.base != fixed_base});
}

Place Buffers::outermost(Place place) const {
  while (buffers_[place.buffer].parent != none) {
    Buffer& child = buffers_[place.buffer];
    if (const Buffer& parent = buffers_[child.parent]; parent.parent != none) {
      child.offset += parent.offset;
      child.parent = parent.parent;
    }
    place = {child.parent, child.offset + place.offset};
  }
  return place;
}

bool Buffers::is_whole_and_free(Place place, size_t bytes) const {
  return is_free(place) && outermost(place).offset == 0 && root(place).bytes == bytes;
}

void Buffers::touch(Place place, size_t task) {
  Buffer& buffer = root(place);
  buffer.first_task = std::min(buffer.first_task, task);
  buffer.last_task = std::max(buffer.last_task, task);
}

void Buffers::keep_until(Place place, size_t step) {
  Buffer& buffer = root(place);
  buffer.kept_until = std::max(buffer.kept_until, step);
}

void Buffers::nest(Place inner, Place outer) {
  Buffer& child = root(inner);
  Buffer& parent = root(outer);
  parent.first_task = std::min(parent.first_task, child.first_task);
  parent.last_task = std::max(parent.last_task, child.last_task);
  parent.kept_until = std::max(parent.kept_until, child.kept_until);
  child.parent = outer.buffer;
  child.offset = outer.offset;
}

size_t Buffers::move_to(Place place, Base base) {
  root(place).base = base;
  return root(place).bytes;
}

/// For each buffer, those that are in use at some time when it is; `used` is in order of first
/// task. Nothing if so many are alive at once that the lists would be quadratic in size.
std::optional<std::vector<Buffers::Neighbours>> Buffers::find_contemporaries(
    const std::vector<size_t>& used) const {
  const size_t most_pairs = (size_t{1} << 18) + 32 * used.size();
  std::vector<Neighbours> contemporaries(buffers_.size());
  std::vector<size_t> live;
  size_t pairs = 0;
  for (const size_t index : used) {
    std::erase_if(
        live, [&](size_t other) { return buffers_[other].last_task < buffers_[index].first_task; });
    pairs += live.size();
    if (pairs > most_pairs) return std::nullopt;
    contemporaries[index].assign(live.begin(), live.end());
    for (const size_t other : live) contemporaries[other].push_back(index);
    live.push_back(index);
  }
  return contemporaries;
}

/// Each takes the place of the earliest to die whose size rounds up to the same power of two, or a
/// new one.
Buffers::Sizes Buffers::lay_out_in_turn(const std::vector<size_t>& used, Sizes sizes) {
  std::map<std::pair<Base, size_t>, std::multimap<size_t, size_t>> offsets;  // by last task
  for (const size_t index : used) {
    Buffer& buffer = buffers_[index];
    const size_t room = std::bit_ceil(std::max(buffer.bytes, Memory::alignment));
    std::multimap<size_t, size_t>& places = offsets[{buffer.base, room}];
    if (!places.empty() && places.begin()->first < buffer.first_task) {
      buffer.offset = places.extract(places.begin()).mapped();
    } else {
      size_t& size = sizes.at(buffer.base - first_arena_base);
      buffer.offset = size;
      size += room;
    }
    places.emplace(buffer.last_task, buffer.offset);
  }
  return sizes;
}

/// Largest first, each at the lowest offset that is clear of its contemporaries. Low offsets are
/// reused soonest, which also keeps them in cache.
Buffers::Sizes Buffers::lay_out(const Sizes& floors) {
  std::vector<size_t> used;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Buffer& buffer = buffers_[i];
    if (buffer.is_in_arena() && buffer.parent == none && buffer.first_task != none) {
      used.push_back(i);
    }
  }
  std::stable_sort(used.begin(), used.end(), [&](size_t a, size_t b) {
    return buffers_[a].first_task < buffers_[b].first_task;
  });
  const std::optional<std::vector<Neighbours>> contemporaries = find_contemporaries(used);
  if (!contemporaries) return lay_out_in_turn(used, floors);
  std::stable_sort(used.begin(), used.end(),
                   [&](size_t a, size_t b) { return buffers_[a].bytes > buffers_[b].bytes; });

  Sizes arena_sizes = floors;
  std::vector<size_t> ends(buffers_.size(), none);
  std::vector<std::pair<size_t, size_t>> taken;
  for (const size_t index : used) {
    taken.clear();
    for (const size_t other : (*contemporaries)[index]) {
      if (ends[other] == none || buffers_[other].base != buffers_[index].base) continue;
      taken.emplace_back(buffers_[other].offset, ends[other]);
    }
    std::sort(taken.begin(), taken.end());
    Buffer& buffer = buffers_[index];
    const size_t bytes = buffer.bytes + Fence::gap;
    buffer.offset = floors.at(buffer.base - first_arena_base);
    for (const auto& [begin, end] : taken) {
      if (buffer.offset + bytes <= begin) break;
      buffer.offset = std::max(buffer.offset, end);
    }
    const size_t lines = (bytes + Memory::alignment - 1) / Memory::alignment;
    ends[index] = buffer.offset + lines * Memory::alignment;
    size_t& arena_size = arena_sizes.at(buffer.base - first_arena_base);
    arena_size = std::max(arena_size, ends[index]);
  }
  return arena_sizes;
}

void Buffers::locate(Place place, PlannedTensor& planned) const {
  const Buffer& buffer = root(place);
  planned.base = buffer.base;
  planned.tensor.memory = const_cast<std::byte*>(buffer.address);
  planned.tensor.offset = buffer.offset + outermost(place).offset;
}

}  // namespace tenon::core
