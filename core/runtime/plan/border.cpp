// Finds a border among regions. Until then it is ordinary regions, which compose as any others do.
#include "core/runtime/plan/border.hpp"

#include <tenon/sdk/tensor.hpp>

#include <algorithm>

#include "core/raster/algebra.hpp"

namespace tenon::core {
namespace {

/// Nothing unless the slot is a constant of one element, all of whose bytes are this one.
std::optional<uint8_t> repeated_byte(StageBuilder& builder, Slot slot) {
  if (!builder.program().slot(slot).is_constant) return std::nullopt;
  const TensorPtr& constant = builder.state(slot).facts.constant;
  if (!constant || constant->count() != 1) return std::nullopt;
  const std::span bytes(constant->data(), constant->byte_size());
  if (std::ranges::count(bytes, bytes[0]) != std::ssize(bytes)) return std::nullopt;
  return std::to_integer<uint8_t>(bytes[0]);
}

}  // namespace

uint8_t take_border(StageBuilder& builder, Regions& regions, const Item& target) {
  std::optional<uint8_t> byte;
  for (const Region& region : regions) {
    if (!byte) byte = repeated_byte(builder, region.source);
  }
  // What no region covers must be zero, as must the padding lanes of a block.
  if (!byte || covered_count(regions) != sdk::stored_count(*target.dims, target.format)) return 0;
  const auto is_border = [&](const Region& region) {
    return repeated_byte(builder, region.source) == byte;
  };
  // A contiguous part may be written in place, where a filling would erase it.
  const auto is_copied = [&](const Region& region) {
    return !is_border(region) && !is_contiguous(region);
  };
  if (std::ranges::none_of(regions, is_copied)) return 0;
  std::erase_if(regions, is_border);
  return *byte;
}

}  // namespace tenon::core
