// Depthwise convolution and resampling of bytes, for each instruction set.
#include "bolt/integer/loops.hpp"

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bolt/integer/loops.cpp"
#include <hwy/foreach_target.h>

#include "common/integer/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::bolt::HWY_NAMESPACE {
namespace {

using namespace common::integer;
using namespace common::integer::HWY_NAMESPACE;

/// Converts `count` channels of the band's input rows, and pads them with the zero point.
HWY_INLINE void stage(const DepthwiseBand& band, int64_t channel, int64_t count, int64_t channels) {
  const Images images = band.images;
  const uint8_t flip = band.image.coding.flip;
  const Floats zero = hn::Set(df, static_cast<float>(band.image.coding.zero_point));
  float* to = band.floats;
  const auto pad = [&](int64_t pixels) HWY_ATTR {
    for (int64_t i = 0; i < pixels; ++i, to += lanes) hn::Store(zero, df, to);
  };
  const int64_t width = images.columns.input;
  const int64_t padded_width = images.padded_width();
  const int64_t begin = band.rows.begin * images.rows.stride - images.rows.pad_begin;
  const int64_t end = begin + Images::reach(images.rows, band.rows.size());
  for (int64_t y = begin; y < end; ++y) {
    if (y < 0 || y >= images.rows.input) {
      pad(padded_width);
      continue;
    }
    pad(images.columns.pad_begin);
    const uint8_t* from = band.image.bytes + y * width * channels + channel;
    HWY_UNROLL(2)
    for (int64_t x = 0; x < width; ++x, to += lanes) {
      hn::Store(load_floats(from + x * channels, count, flip), df, to);
    }
    pad(padded_width - images.columns.pad_begin - width);
  }
}

/// Replaces the start of a staged band with the sums of its pixels: no window starts before its
/// own sum. Taps come in runs that lie side by side.
template <int64_t run>
HWY_NOINLINE void convolve(const DepthwiseBand& band, const float* weights, int64_t pixels) {
  const std::span<const int32_t> taps = band.taps;
  const int32_t* starts = band.starts;
  float* floats = band.floats;
  Floats initial = hn::Zero(df);
  for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
    initial -= hn::Load(df, weights + tap * lanes);
  }
  initial *= hn::Set(df, static_cast<float>(band.image.coding.zero_point));
  int32_t last_starts[depthwise_pixels];
  for (int64_t pixel = 0; pixel < pixels; pixel += depthwise_pixels, starts += depthwise_pixels) {
    if (pixels - pixel < depthwise_pixels) {
      for (int64_t i = 0; i < depthwise_pixels; ++i) {
        last_starts[i] = starts[std::min(i, pixels - pixel - 1)];
      }
      starts = last_starts;
    }
    const float* windows[depthwise_pixels];
    Floats sums[depthwise_pixels];
    TENON_UNROLL
    for (int64_t i = 0; i < depthwise_pixels; ++i) {
      windows[i] = in_register(floats + starts[i]);
      sums[i] = initial;
    }
    for (int64_t tap = 0; tap < std::ssize(taps); tap += run) {
      Floats factors[run];
      TENON_UNROLL
      for (int64_t t = 0; t < run; ++t) factors[t] = hn::Load(df, weights + (tap + t) * lanes);
      TENON_UNROLL
      for (int64_t i = 0; i < depthwise_pixels; ++i) {
        const float* inputs = in_register(windows[i] + taps[static_cast<size_t>(tap)]);
        TENON_UNROLL
        for (int64_t t = 0; t < run; ++t) {
          sums[i] = hn::MulAdd(hn::Load(df, inputs + t * lanes), factors[t], sums[i]);
        }
      }
    }
    TENON_UNROLL
    for (int64_t i = 0; i < depthwise_pixels; ++i) {
      hn::Store(hn::BitCast(df, nearest(sums[i])), df, floats + (pixel + i) * lanes);
    }
  }
}

HWY_FLATTEN void convolve_channels(const DepthwiseBand& band, Block block,
                                   const Destination& destination) {
  const sdk::WindowAxis& columns = band.images.columns;
  const int64_t run = columns.dilation == 1 ? columns.kernel : 1;
  const auto convolve_runs = run == 3 ? convolve<3> : run == 5 ? convolve<5> : convolve<1>;
  for_vectors(df, block.columns, [&](int64_t i, int64_t count) HWY_ATTR {
    const int64_t channel = block.column + i;
    stage(band, channel, count, destination.row_length);
    convolve_runs(band, band.weights + channel * std::ssize(band.taps), block.rows);
    write_sums({reinterpret_cast<const int32_t*>(band.floats), lanes},
               {block.row, block.rows, channel, count}, destination);
  });
}

/// Calls `body(taps, first channel, count, target)` for each vector of `d` in each output pixel.
template <class D, class Body>
HWY_INLINE void for_output_vectors(D d, const ResampledRow& row, const Body& body) {
  const int64_t channels = row.channels;
  uint8_t* output = row.output;
  for (int64_t x = 0, width = row.columns.size(); x < width; ++x, output += channels) {
    const BlendTaps taps = row.columns.at(x);
    for_vectors(d, channels,
                [&](int64_t i, int64_t count) HWY_ATTR { body(taps, i, count, output + i); });
  }
}

HWY_FLATTEN void blend_taps(const ResampledRow& row) {
  const Source input = row.input;
  auto* buffer = static_cast<float*>(row.buffer);
  const Floats zero = hn::Set(df, static_cast<float>(input.coding.zero_point));
  const Floats factor = hn::Set(df, input.coding.scale / row.result.scale);
  hn::StoreU(hn::Zero(df), df, buffer + row.length);
  for_vectors(df, row.length, [&](int64_t i, int64_t count) HWY_ATTR {
    Floats sum = hn::Zero(df);
    for (const BlendTap& tap : row.rows) {
      const Floats x = load_floats(input.bytes + tap.offset + i, count, input.coding.flip);
      sum = hn::MulAdd(x - zero, hn::Set(df, tap.weight), sum);
    }
    hn::Store(sum * factor, df, buffer + i);
  });
  const Rounder round(row.result);
  for_output_vectors(df, row, [&](BlendTaps taps, int64_t i, int64_t count, uint8_t* to) HWY_ATTR {
    Floats sum = hn::Zero(df);
    for (const BlendTap& tap : taps) {
      sum = hn::MulAdd(hn::LoadU(df, buffer + tap.offset + i), hn::Set(df, tap.weight), sum);
    }
    round(sum, to, count);
  });
}

HWY_FLATTEN void pick_taps(const ResampledRow& row) {
  auto* buffer = static_cast<uint8_t*>(row.buffer);
  const auto flip = hn::Set(all_bytes, row.input.coding.flip);
  for_vectors(all_bytes, row.length, [&](int64_t i, int64_t count) HWY_ATTR {
    auto best = hn::Zero(all_bytes);
    for (const BlendTap& tap : row.rows) {
      best = hn::Max(best, load(all_bytes, row.input.bytes + tap.offset + i, count) ^ flip);
    }
    hn::Store(best, all_bytes, buffer + i);
  });
  for_output_vectors(all_bytes, row,
                     [&](BlendTaps taps, int64_t i, int64_t count, uint8_t* to) HWY_ATTR {
                       auto best = hn::Zero(all_bytes);
                       for (const BlendTap& tap : taps) {
                         best = hn::Max(best, hn::LoadU(all_bytes, buffer + tap.offset + i));
                       }
                       store(best ^ flip, all_bytes, to, count);
                     });
}

}  // namespace
}  // namespace tenon::bolt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::bolt {

HWY_EXPORT(convolve_channels);
HWY_EXPORT(blend_taps);
HWY_EXPORT(pick_taps);

void convolve_band(const DepthwiseBand& band, const common::integer::Block& block,
                   const common::integer::Destination& destination) {
  TENON_DISPATCH(convolve_channels)(band, block, destination);
}

void blend_bytes(const ResampledRow& row) {
  TENON_DISPATCH(blend_taps)(row);
}

void pick_bytes(const ResampledRow& row) {
  TENON_DISPATCH(pick_taps)(row);
}

}  // namespace tenon::bolt
#endif
