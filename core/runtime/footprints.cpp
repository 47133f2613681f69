// Sorts the footprints by their start, so that one pass finds an overlap.
#include "core/runtime/footprints.hpp"

#include <algorithm>
#include <tuple>

#include "core/error.hpp"

namespace tenon::core {

void Footprints::add(const std::string& name, bool is_output, const Destination& place,
                     const Device* device) {
  if (place.memory == nullptr || place.size == 0) return;
  const auto memory = reinterpret_cast<uintptr_t>(place.memory);
  const uintptr_t handle = device != nullptr && !device->has_addresses() ? memory : 0;
  const uintptr_t start = memory - handle + place.offset;
  const uintptr_t end = start + std::min(place.size, UINTPTR_MAX - start);
  prints_.push_back({space_of(device), handle, start, end, &name, is_output, prints_.size()});
}

void Footprints::refuse(const Print& a, const Print& b) {
  const bool blames_a = a.is_output && (!b.is_output || a.number > b.number);
  const Print& other = blames_a ? b : a;
  fail(TENON_ERROR_INVALID_ARGUMENT, R"(the buffer of output "{}" overlaps that of {} "{}")",
       *(blames_a ? a : b).name, other.is_output ? "output" : "input", *other.name);
}

void Footprints::require_apart() {
  std::ranges::sort(prints_, {}, [](const Print& print) {
    return std::tuple(print.space, print.handle, print.start);
  });
  // Only inputs have overlapped so far, so the one that reaches furthest stands for all of them.
  const Print* furthest = nullptr;
  for (const Print& print : prints_) {
    const bool overlaps = furthest != nullptr && furthest->space == print.space &&
                          furthest->handle == print.handle && furthest->end > print.start;
    if (overlaps && (furthest->is_output || print.is_output)) refuse(*furthest, print);
    if (!overlaps || print.end > furthest->end) furthest = &print;
  }
}

}  // namespace tenon::core
