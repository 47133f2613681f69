// The tiles for float32.
#include "common/gemm/tile.hpp"

#include <tenon/sdk/once.hpp>

#include <array>
#include <numeric>

#include "common/gemm/pairs.hpp"
#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/gemm/tile.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

void multiply_floats(const PanelProduct& product) {
  multiply_in_tiles<Floats>(product);
}

int64_t vectors_in_tile() {
  return tile_vectors;
}

int64_t vectors_in_tall_tile() {
  return has_tall_tiles ? tall_vectors : tile_vectors;
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::gemm {

const int64_t* adjacent_offsets() {
  static constexpr auto offsets = [] {
    std::array<int64_t, most_depth> all{};
    std::iota(all.begin(), all.end(), 0);
    return all;
  }();
  return offsets.data();
}

HWY_EXPORT(multiply_floats);
HWY_EXPORT(vectors_in_tile);
HWY_EXPORT(vectors_in_tall_tile);

int64_t panel_width() {
  return sdk::made_once([] { return TENON_DISPATCH(vectors_in_tile)() * vector_lanes(); });
}

int64_t tall_panel_width() {
  return TENON_DISPATCH(vectors_in_tall_tile)() * vector_lanes();
}

void multiply_panel(const PanelProduct& product) {
  if (product.holds_pairs) return multiply_pair_panel(product);
  TENON_DISPATCH(multiply_floats)(product);
}

}  // namespace tenon::common::gemm
#endif
