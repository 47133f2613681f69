// Register tiles of pixels by channel blocks, and the loops that keep their weights in cache.
#include "bolt/simd/product.hpp"

#include <array>
#include <utility>

#include "bolt/simd/runs.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "bolt/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

/// The weights that all tiles use before any goes on: half of a small first-level cache.
constexpr int64_t slice_floats = 4096;
/// The least distance at which weights are prefetched.
constexpr int64_t lookahead_floats = 4096;

/// A tile fetches one line of later weights every two steps of its sum.
struct Lookahead {
  uintptr_t address;
  uintptr_t step;
};

HWY_INLINE void add_product(Vector a, Vector b, Vector& sum) {
#if HWY_TARGET == HWY_AVX2
  // Left to choose, GCC overwrites a factor, and then spends an instruction on moving the sum back.
  auto raw = sum.raw;
  asm("vfmadd231ps %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
  sum = Vector{raw};
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// `alias` equals `input`, which the compiler need not know.
template <int pixels, int blocks, int64_t pixel_stride>
HWY_INLINE void add_step(const float* input, const float* alias, const float* weights,
                         Vector (&sums)[pixels * blocks]) {
  Vector row[blocks];
  TENON_UNROLL for (int b = 0; b < blocks; ++b) row[b] = load(weights + b * width);
  TENON_UNROLL for (int p = 0; p < pixels; ++p) {
    // AVX-512 can broadcast within a multiply-add, which saves an instruction and costs a load.
    // Doing so for half of the pixels leaves both the decoder and the load ports some slack.
    const bool loads_twice = HWY_TARGET == HWY_AVX3 && blocks == 2 && p % 2 == 1;
    TENON_UNROLL for (int b = 0; b < blocks; ++b) {
      const Vector value = splat((loads_twice && b == 1 ? alias : input)[p * pixel_stride]);
      add_product(value, row[b], sums[b * pixels + p]);
    }
  }
}

template <int pixels, int blocks>
HWY_INLINE void store_tile(const Product& product, int64_t first, Vector (&sums)[pixels * blocks]) {
  const int64_t stride = product.output_stride;
  if (product.addend != nullptr) {
    TENON_UNROLL for (int b = 0; b < blocks; ++b) {
      const float* addend = anchored(product.addend + first * width + b * stride);
      TENON_UNROLL for (int p = 0; p < pixels; ++p) {
        sums[b * pixels + p] = hn::Add(sums[b * pixels + p], load(addend + p * width));
      }
    }
  }
  clamp_all(sums, product.activation);
  float* output = product.output + first * width;
  TENON_UNROLL for (int b = 0; b < blocks; ++b) {
    float* run = anchored(output + b * stride);
    TENON_UNROLL for (int p = 0; p < pixels; ++p) store(sums[b * pixels + p], run + p * width);
  }
}

template <int pixels, int blocks, bool plain>
void multiply_tile(const Product& product, int64_t first, Lookahead& lookahead) {
  Vector sums[pixels * blocks];
  TENON_UNROLL for (int b = 0; b < blocks; ++b) {
    const Vector bias = product.bias == nullptr ? zero() : load(product.bias + b * width);
    TENON_UNROLL for (int p = 0; p < pixels; ++p) sums[b * pixels + p] = bias;
  }
  constexpr int64_t pixel_stride = plain ? 1 : width;
  constexpr int64_t steps = plain ? 1 : depth_granule(width);
  const int64_t advance = plain ? product.plane_stride : steps;
  const float* weights = product.weights;
  const uintptr_t step = lookahead.step;
  uintptr_t later = lookahead.address;
  for (const Segment& segment : product.segments) {
    const float* input = product.input + segment.offset + first * pixel_stride;
    // A narrow tile is bound by instruction issue, and has none to spare for a loop.
    if (!many_registers && !plain && width >= 4 && segment.depth == width) {
      // The next tile's input: such a tile is too short to hide the wait for its own.
      TENON_UNROLL for (int i = 0; i < pixels * width; i += 16) {
        prefetch_near(input, pixels * width + i);
      }
      TENON_UNROLL for (int k = 0; k < width; ++k) {
        HWY_FENCE;
        add_step<pixels, blocks, pixel_stride>(input + k, input + k, weights + k * blocks * width,
                                               sums);
        if (k % 4 != 0) continue;
        prefetch(later);
        later += 2 * step;
      }
      weights += width * blocks * width;
      continue;
    }
    const float* const end = weights + segment.depth * blocks * width;
    do {
      TENON_UNROLL for (int k = 0; k < steps; ++k) {
        add_step<pixels, blocks, pixel_stride>(input + k, anchored(input) + k,
                                               weights + k * blocks * width, sums);
      }
      if constexpr (plain) {
        // Each step reads another plane, and those are too many for the processor to follow.
        prefetch_near(input, 2 * pixels);
      } else {
        prefetch(later);
      }
      later += step;
      input += advance;
      weights += steps * blocks * width;
    } while (weights != end);
  }
  lookahead.address = later;
  store_tile<pixels, blocks>(product, first, sums);
}

using Tile = void (*)(const Product&, int64_t, Lookahead&);
using TilesByPixels = std::array<Tile, tile_pixels(1, many_registers)>;

template <int blocks, bool plain>
constexpr TilesByPixels tiles_of = []<int... fewer>(std::integer_sequence<int, fewer...>) {
  return TilesByPixels{multiply_tile<fewer + 1, blocks, plain>...};
}(std::make_integer_sequence<int, tile_pixels(blocks, many_registers)>());

template <bool plain>
constexpr std::array tiles = {tiles_of<1, plain>, tiles_of<2, plain>, tiles_of<3, plain>};

/// Runs tiles of nearly equal size over all pixels, for a slice of the sum that is `depth` long.
void multiply_slice(const Product& slice, int64_t depth) {
  const TilesByPixels& sized =
      (slice.plane_stride != 0 ? tiles<true> : tiles<false>)[slice.blocks - 1];
  const auto pixels = static_cast<uint32_t>(slice.pixels);
  constexpr uint32_t most = tile_pixels(2, many_registers);
  constexpr uint32_t most_of_3 = tile_pixels(3, many_registers);
  const uint32_t count = 1 + (slice.blocks == 3 ? (pixels - 1) / most_of_3 : (pixels - 1) / most);
  const uint32_t smaller = pixels / count;
  const uint32_t larger_count = pixels % count;

  const int64_t floats = depth * slice.blocks * width;
  const auto turn_bytes = static_cast<uint32_t>(2 * slice.blocks * width * sizeof(float));
  Lookahead lookahead{
      reinterpret_cast<uintptr_t>(slice.weights) + std::max(floats, lookahead_floats) * 4,
      (turn_bytes + count - 1) / count};
  int64_t first = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const int64_t size = smaller + (i < larger_count ? 1 : 0);
    sized[size - 1](slice, first, lookahead);
    if (needs_second_pass(slice.activation)) {
      activate_runs(slice.output + first * width, size, slice.blocks, slice.output_stride,
                    slice.activation);
    }
    first += size;
  }
}

}  // namespace

void multiply_panel(const Product& product) {
  const int64_t step_floats = product.blocks * width;
  if (product.bias != nullptr) {
    // The next panel's.
    prefetch(product.bias, step_floats);
    prefetch(product.bias, step_floats + width);
  }
  // Plain input takes as much of the cache as the weights do. A short tail of segments is not worth
  // another pass over the output.
  const bool plain = product.plane_stride != 0;
  const int64_t budget = plain ? slice_floats / 2 : slice_floats;
  const size_t tail = plain ? 1 : 4;
  Product slice = product;
  std::span<const Segment> rest = product.segments;
  do {
    size_t count = 0;
    int64_t depth = 0;
    while (count < rest.size() && (depth * step_floats < budget || rest.size() - count <= tail)) {
      depth += rest[count++].depth;
    }
    slice.segments = rest.first(count);
    rest = rest.subspan(count);
    slice.activation = rest.empty() ? product.activation : common::Activation();
    multiply_slice(slice, depth);
    slice.weights += depth * step_floats;
    slice.bias = nullptr;
    slice.addend = product.output;
  } while (!rest.empty());
}

}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "bolt/planning/estimate.hpp"

namespace tenon::bolt {

HWY_EXPORT(multiply_panel);

void multiply(const Product& product) {
  TENON_DISPATCH(multiply_panel)(product);
}

double product_nanoseconds(int64_t pixels, int64_t depth, int64_t blocks) {
  if (pixels == 0) return 0;
  const int64_t across = std::min<int64_t>(blocks, 2);
  const int64_t most = tile_pixels(across, has_many_registers(common::vector_target()));
  const int64_t tiles = sdk::ceil_div(pixels, most);
  // A step takes as long as its multiply-adds, its loads, or the latency of one multiply-add.
  const int64_t step = std::max({pixels * across, (pixels + tiles * across) * 5 / 4, tiles * 8});
  const int64_t ends = 3 * pixels * across + 40 * tiles;
  return vector_nanoseconds(step * depth + ends) * static_cast<double>(blocks) /
         static_cast<double>(across);
}

}  // namespace tenon::bolt
#endif
