// Shows regions to a plugin as the ABI's tenon_raster.
#pragma once

#include "core/raster/region.hpp"

namespace tenon::core {

/// The regions must outlive their view.
class RasterView {
 public:
  RasterView(const Regions& regions, tenon_raster_way way, bool fill, uint8_t fill_byte = 0) {
    regions_.reserve(regions.size());
    for (const Region& region : regions) {
      regions_.push_back({region.source, static_cast<int32_t>(region.axes.size()),
                          region.source_offset, region.target_offset, region.axes.data()});
    }
    raw_ = {sizeof raw_, way, fill ? 1 : 0, regions_.size(), regions_.data(), fill_byte};
  }
  RasterView(const RasterView&) = delete;
  RasterView& operator=(const RasterView&) = delete;

  const tenon_raster* get() const { return &raw_; }

 private:
  std::vector<tenon_region> regions_;
  tenon_raster raw_;
};

}  // namespace tenon::core
