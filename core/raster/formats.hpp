// Maps logical regions onto the formats in which tensors are stored.
#pragma once

#include <optional>
#include <span>

#include "core/raster/region.hpp"

namespace tenon::core {

struct Layout {
  std::span<const int64_t> dims;
  tenon_format format = TENON_FORMAT_PLAIN;
};

/// The stored regions, in canonical form, that do what a canonical logical region does. Nothing if
/// they would be too many or too small to be worth it; then the caller goes through plain tensors.
/// It always succeeds between plain tensors, and for a mere change of format.
///
/// Where a region ends on the last channel of two blocked tensors at the same lane, the source's
/// padding lanes may be copied too, which keeps blocks whole.
std::optional<Regions> to_stored(const Region& region, const Layout& source, const Layout& target);

/// Which of the ABI's ways stored regions are. `sources` is indexed by Region::source.
tenon_raster_way classify(const Regions& logical, const Regions& stored,
                          std::span<const Layout> sources, const Layout& target);

}  // namespace tenon::core
