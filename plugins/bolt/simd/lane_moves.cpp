// One permutation and one blend for each source of a pixel.
#include "bolt/simd/lane_moves.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/simd/lane_moves.cpp"
#include <hwy/foreach_target.h>

#include "bolt/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

template <int count>
void move_from(std::span<const LaneSource> sources, int64_t pixels, bool merges, float* output) {
  const hn::RebindToSigned<Tag> integers;
  const float* from[count];
  decltype(hn::SetTableIndices(Tag(), LaneMap().data())) indices[count];
  hn::Mask<Tag> filled[count];
  TENON_UNROLL for (int i = 0; i < count; ++i) {
    const auto lanes = hn::LoadU(integers, sources[i].lanes->data());
    from[i] = sources[i].pixels;
    indices[i] = hn::IndicesFromVec(Tag(), hn::Max(lanes, hn::Zero(integers)));
    filled[i] = hn::RebindMask(Tag(), hn::Gt(lanes, hn::Set(integers, -1)));
  }
  for (int64_t at = 0; at < pixels * width; at += width) {
    Vector pixel = merges ? load(output + at) : zero();
    TENON_UNROLL for (int i = 0; i < count; ++i) {
      pixel =
          hn::IfThenElse(filled[i], hn::TableLookupLanes(load(from[i] + at), indices[i]), pixel);
    }
    store(pixel, output + at);
  }
}

}  // namespace

void move(std::span<const LaneSource> sources, int64_t pixels, bool merges, float* output) {
  constexpr std::array by_count = {move_from<1>, move_from<2>, move_from<3>, move_from<4>};
  static_assert(by_count.size() == most_lane_sources);
  by_count[sources.size() - 1](sources, pixels, merges, output);
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(move);

void move_lanes(std::span<const LaneSource> sources, int64_t pixels, bool merges, float* output) {
  TENON_DISPATCH(move)(sources, pixels, merges, output);
}

}  // namespace tenon::bolt
#endif
