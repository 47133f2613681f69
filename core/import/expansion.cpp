// Multiplies parts by their copies, and holds the sums to the limits.
#include "core/import/expansion.hpp"

#include <algorithm>

#include "core/limits/limits.hpp"

namespace tenon::core {
namespace {

size_t saturated(double sum) {
  return sum < 0x1p63 ? static_cast<size_t>(sum) : size_t{1} << 63;
}

}  // namespace

void Copies::add(const Copies& inner, const Copies& outer) {
  count += outer.count * inner.count;
  prefix_bytes += outer.count * inner.prefix_bytes + outer.prefix_bytes * inner.count;
  depth = std::max(depth, outer.depth + inner.depth);
}

void Expansion::add(const Expansion& part, const Copies& copies) {
  nodes += copies.count * part.nodes;
  names += copies.count * part.names;
  bytes += copies.count * part.bytes + copies.prefix_bytes * part.names;
  depth = std::max(depth, copies.depth + part.depth);
}

void Expansion::check(std::string_view nested) const {
  check_nesting(depth, nested);
  check_nodes(saturated(nodes));
  check_memory(saturated(bytes));
}

}  // namespace tenon::core
