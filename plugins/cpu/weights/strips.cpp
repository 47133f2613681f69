// The register tiles over packed weights, the staging of their input, and weights as floats.
#include "cpu/weights/strips.hpp"

#include <utility>

#include "common/isa.hpp"
#include "common/vnni.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/weights/strips.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/finish-inl.hpp"
#include "cpu/weights/dots-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::weights::HWY_NAMESPACE {
namespace {

using common::gemm::Range;
using common::gemm::Task;

constexpr int64_t most_chunk = 2 * turn_depth;

/// One group's zero points, counted from the middle. `place` is where its scales are.
HWY_INLINE Vector load_zero_points(const int8_t* table, int64_t place) {
  if (table == nullptr) return hn::Zero(tag);
  const auto bytes = hn::LoadU(hn::Rebind<int8_t, floats::Tag>(), table + place);
  return hn::ConvertTo(tag, hn::PromoteTo(integer_tag, bytes));
}

HWY_INLINE void prefetch_parameters(const float* scales, const int8_t* zero_points, int64_t place) {
  __builtin_prefetch(scales + place, 0, 2);
  if (zero_points != nullptr) __builtin_prefetch(zero_points + place, 0, 2);
}

/// Adds a chunk to one strip's sums. With x for an element, q for a code and z for a zero point,
/// sum(x (q - z)) is sum(x q) - z sum(x).
template <class Dots>
HWY_INLINE void add_chunk(const Dots& dots, int64_t strip, const float* scales,
                          const int8_t* zero_points, int64_t place, const float* record,
                          int64_t a_stride, Vector (&sums)[Dots::rows]) {
  const Vector scale = hn::Load(tag, scales + place);
  Vector zero = load_zero_points(zero_points, place);
  if constexpr (Dots::is_rounded) zero += hn::Set(tag, Dots::middle);
  TENON_UNROLL
  for (int64_t i = 0; i < Dots::rows; ++i, record += a_stride) {
    Vector total = dots.total(i, strip);
    if (Dots::is_rounded || zero_points != nullptr) {
      total = hn::NegMulAdd(zero, hn::Set(tag, record[Staging::sum]), total);
    }
    if constexpr (Dots::is_scaled) total *= hn::Set(tag, record[Staging::scale]);
    sums[i] = hn::MulAdd(total, scale, sums[i]);
  }
}

/// `sums` is [strip, row, lane].
HWY_NOINLINE void store_tile(const StripProduct& product, const float* sums, Range rows,
                             int64_t first_column) {
  const int64_t n = product.weights->layout().n;
  const int64_t end = std::min(first_column + tile_strips * lanes, n);
  for (int64_t column = first_column; column < end; column += lanes) {
    const int64_t count = std::min(lanes, end - column);
    for (int64_t row = rows.begin; row < rows.end; ++row, sums += lanes) {
      floats::store_first(floats::finished(hn::Load(tag, sums), product.finish, row, column, count),
                          product.c + row * n + column, count);
    }
  }
}

template <class Dots>
HWY_NOINLINE void multiply_tile(const StripProduct& product, int64_t row, int64_t column) {
  const Layout layout = product.weights->layout();
  const float* const scales = product.weights->scales();
  const int8_t* const zero_points = product.weights->zero_points();
  StripCursor codes(product.weights->codes() + column / lanes * layout.strip_codes,
                    layout.strip_codes);
  const int64_t a_stride = product.staging.row_floats;
  const float* record = product.a + row * a_stride;
  const float* const row_end = record + a_stride;
  int64_t place = column / lanes * layout.strip_scales;

  Vector sums[tile_strips][Dots::rows];
  TENON_UNROLL
  for (int64_t i = 0; i < Dots::rows; ++i) sums[0][i] = sums[1][i] = hn::Zero(tag);
  for (int64_t left = layout.chunks_in_group; record != row_end;) {
    // The scales have the whole chunk's time to come from the L2 cache.
    __builtin_prefetch(scales + place);
    __builtin_prefetch(scales + place + layout.strip_scales);
    const float* const next_record = record + product.staging.record_floats;
    const float* a = record + Staging::elements;
    Dots dots;
    do {
      dots.add_turn(codes, a, a_stride);
      codes.skip(Dots::turn_words);
      a += Dots::turn_floats;
    } while (a != next_record);
    TENON_UNROLL
    for (int64_t j = 0, at = place; j < tile_strips; ++j, at += layout.strip_scales) {
      floats::hide_origin(at);
      prefetch_parameters(scales, zero_points, at + tile_strips * layout.strip_scales);
      add_chunk(dots, j, scales, zero_points, at, record, a_stride, sums[j]);
    }
    record = next_record;
    if (--left != 0) continue;
    left = layout.chunks_in_group;
    place += lanes;
  }

  HWY_ALIGN float spilled[tile_strips * Dots::rows * lanes];
  TENON_UNROLL
  for (int64_t i = 0; i < tile_strips * Dots::rows; ++i) {
    hn::Store(sums[i / Dots::rows][i % Dots::rows], tag, spilled + i * lanes);
  }
  store_tile(product, spilled, {row, row + Dots::rows}, column);
}

/// A tile's strips stay in the L1 cache while the task's rows pass them. The tiles are by height.
template <class... Dots>
void multiply_in_tiles(const StripProduct& product, const Task& task) {
  constexpr int64_t most_rows = sizeof...(Dots);
  constexpr void (*tiles[])(const StripProduct&, int64_t, int64_t) = {multiply_tile<Dots>...};
  for (int64_t column = task.columns.begin; column < task.columns.end;
       column += tile_strips * lanes) {
    for (int64_t row = task.rows.begin; row < task.rows.end; row += most_rows) {
      tiles[std::min(most_rows, task.rows.end - row) - 1](product, row, column);
    }
  }
}

template <int Bits, int64_t... Row>
void multiply_floats(const StripProduct& product, const Task& task,
                     std::integer_sequence<int64_t, Row...> /*heights*/) {
  multiply_in_tiles<FloatDots<Bits, Row + 1>...>(product, task);
}

#if TENON_HAS_BYTE_DOTS

template <int Bits, bool Vnni, int64_t... Row>
void multiply_integers(const StripProduct& product, const Task& task,
                       std::integer_sequence<int64_t, Row...> /*heights*/) {
  multiply_in_tiles<IntegerDots<Bits, Row + 1, Vnni>...>(product, task);
}

/// Fills a record with a chunk that is rounded to -127 to 127. A NaN or an infinity makes the sum
/// NaN, and with it every result of the row.
HWY_INLINE void round_chunk(const float* chunk, const Layout& layout, float* record) {
  Vector sizes = hn::Zero(tag);
  for (int64_t i = 0; i < layout.chunk; i += lanes) {
    sizes = hn::Max(sizes, hn::Abs(hn::LoadU(tag, chunk + i)));
  }
  const float largest = hn::GetLane(hn::MaxOfLanes(tag, sizes));
  const Vector factor = hn::Set(tag, largest < 0x1p-120F ? 0 : 127 / largest);
  auto* bytes = reinterpret_cast<int8_t*>(record + Staging::elements);
  const hn::Rebind<int8_t, floats::Tag> byte_tag;
  Vector sum = hn::Zero(tag);
  for (int64_t i = 0; i < layout.chunk; i += lanes) {
    const Vector rounded = hn::Round(hn::LoadU(tag, chunk + i) * factor);
    sum += rounded;
    hn::StoreU(hn::DemoteTo(byte_tag, hn::NearestInt(rounded)), byte_tag, bytes + i);
  }
  record[Staging::sum] = hn::GetLane(hn::SumOfLanes(tag, sum));
  record[Staging::scale] = largest / 127;

  const hn::Full128<int8_t> turn_tag;
  alignas(16) constexpr int8_t evens_first[] = {0, 2,  4,  6,  1, 3,  5,  7,
                                                8, 10, 12, 14, 9, 11, 13, 15};
  for (int64_t i = 0; i < layout.chunk && layout.bits == 4; i += turn_depth) {
    const auto turn = hn::LoadU(turn_tag, bytes + i);
    hn::StoreU(hn::TableLookupBytes(turn, hn::Load(turn_tag, evens_first)), turn_tag, bytes + i);
  }
}

#endif

/// The record's sum and scale make up for the lift of the codes. Elements whose products that
/// lift could make overflow are lowered by as much.
HWY_INLINE void copy_chunk(const float* chunk, const Layout& layout, float* record) {
  const float lift = code_lift(layout.bits);
  bool is_huge = false;
  for (int64_t i = 0; i < layout.chunk; i += lanes) {
    const Vector sizes = hn::Abs(hn::LoadU(tag, chunk + i));
    is_huge |= !hn::AllFalse(tag, hn::Gt(sizes, hn::Set(tag, 0x1p64F)));
  }
  const Vector factor = hn::Set(tag, is_huge ? 1 / lift : 1);
  Vector sum = hn::Zero(tag);
  for (int64_t i = 0; i < layout.chunk; i += lanes) {
    const Vector part = hn::LoadU(tag, chunk + i) * factor;
    sum += part;
    hn::StoreU(part, tag, record + Staging::elements + i);
  }
  record[Staging::sum] = hn::GetLane(hn::SumOfLanes(tag, sum)) * lift;
  record[Staging::scale] = is_huge ? 1 : 1 / lift;
}

template <int Bits>
void multiply_of_width(const StripProduct& product, const Task& task) {
  using Heights = std::make_integer_sequence<int64_t, most_tile_rows>;
  if (!product.staging.is_rounded) return multiply_floats<Bits>(product, task, Heights());
#if TENON_HAS_BYTE_DOTS
  if constexpr (HWY_TARGET != HWY_SSE4) {
    if (common::has_vnni()) return multiply_integers<Bits, true>(product, task, Heights());
  }
  using Fewer = std::make_integer_sequence<int64_t, most_tile_rows / planes_of(Bits, false)>;
  multiply_integers<Bits, false>(product, task, Fewer());
#endif
}

template <int Bits>
void dequantise_strip(const PackedMatrix& weights, Range chunks, int64_t strip, float* target,
                      int64_t stride) {
  const Layout layout = weights.layout();
  const int64_t words = layout.words_in_chunk();
  const uint32_t* codes =
      weights.codes() + strip * layout.strip_codes + chunks.begin * words * lanes;
  int64_t place = strip * layout.strip_scales + chunks.begin / layout.chunks_in_group * lanes;
  int64_t left = layout.chunks_in_group - chunks.begin % layout.chunks_in_group;
  for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
    prefetch_parameters(weights.scales(), weights.zero_points(),
                        place + floats::tile_vectors * layout.strip_scales);
    const Vector scale = hn::Load(tag, weights.scales() + place);
    const Vector zero = load_zero_points(weights.zero_points(), place);
    for (int64_t w = 0; w < words; ++w, codes += lanes) {
      const Words word = load_word(codes, codes + floats::tile_vectors * layout.strip_codes);
      TENON_UNROLL
      for (int i = 0; i < 32 / Bits; ++i, target += stride) {
        hn::Store((centred_code<Bits>(word, i) - zero) * scale, tag, target);
      }
    }
    if (--left != 0) continue;
    left = layout.chunks_in_group;
    place += lanes;
  }
}

}  // namespace

bool has_byte_dots() {
  return TENON_HAS_BYTE_DOTS;
}

void stage_chunks(const Layout& layout, const Staging& staging, const float* row, float* record) {
  float last[most_chunk] = {};
  for (int64_t step = 0; step < layout.k; step += layout.chunk, record += staging.record_floats) {
    const float* chunk = row + step;
    if (step + layout.chunk > layout.k) {
      std::copy(chunk, row + layout.k, last);
      chunk = last;
    }
    if (!staging.is_rounded) copy_chunk(chunk, layout, record);
#if TENON_HAS_BYTE_DOTS
    if (staging.is_rounded) round_chunk(chunk, layout, record);
#endif
  }
}

void multiply_task(const StripProduct& product, const Task& task) {
  (product.weights->layout().bits == 4 ? multiply_of_width<4> : multiply_of_width<8>)(product,
                                                                                      task);
}

void dequantise_strips(const PackedMatrix& weights, Range chunks, Range columns, float* panel) {
  const auto dequantise = weights.layout().bits == 4 ? dequantise_strip<4> : dequantise_strip<8>;
  const int64_t stride = sdk::round_up(columns.size(), lanes);
  for (int64_t j = 0; j < stride; j += lanes) {
    dequantise(weights, chunks, (columns.begin + j) / lanes, panel + j, stride);
  }
}

}  // namespace tenon::cpu::weights::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu::weights {

HWY_EXPORT(has_byte_dots);
HWY_EXPORT(stage_chunks);
HWY_EXPORT(multiply_task);
HWY_EXPORT(dequantise_strips);

bool can_round() {
  return TENON_DISPATCH(has_byte_dots)();
}

void stage_row(const Layout& layout, const Staging& staging, const float* row, float* staged) {
  TENON_DISPATCH(stage_chunks)(layout, staging, row, staged);
}

void multiply_strips(const StripProduct& product, const common::gemm::Task& task) {
  TENON_DISPATCH(multiply_task)(product, task);
  const int64_t n = product.weights->layout().n;
  product.finish.activate(product.c + task.rows.begin * n + task.columns.begin, task.rows.size(),
                          task.columns.size(), n);
}

void dequantise_panel(const PackedMatrix& weights, common::gemm::Range chunks,
                      common::gemm::Range columns, float* panel) {
  TENON_DISPATCH(dequantise_strips)(weights, chunks, columns, panel);
}

}  // namespace tenon::cpu::weights
#endif
