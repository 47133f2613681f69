// The loops that scale, round and store sums, for each instruction set.
#include "common/integer/write.hpp"

#include <algorithm>

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/integer/write.cpp"
#include <hwy/foreach_target.h>

#include "common/expression/activation-inl.hpp"
#include "common/integer/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::integer::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR
/// Stores the equal parts of a vector in `rows` rows.
template <int64_t rows, class D>
HWY_INLINE void store_rows(D d, hn::Vec<D> bytes, uint8_t* to, int64_t stride) {
  if constexpr (rows == 1) {
    hn::StoreU(bytes, d, to);
  } else {
    const hn::Half<D> half;
    store_rows<rows / 2>(half, hn::LowerHalf(half, bytes), to, stride);
    store_rows<rows / 2>(half, hn::UpperHalf(half, bytes), to + rows / 2 * stride, stride);
  }
}
#endif

/// `adjust(steps, position, count)` gives the output's steps for those of the product.
template <class Adjust>
class ByteWriter {
 public:
  HWY_INLINE ByteWriter(Sums sums, const Block& block, const Destination& to, const Coding& coding,
                        const Adjust& adjust)
      : round_(coding),
        adjust_(adjust),
        sums_(sums),
        rows_(block.rows),
        row_length_(to.row_length),
        start_(block.row * to.row_length + block.column),
        scales_(to.scales + block.column),
        biases_(to.biases + block.column),
        bytes_(reinterpret_cast<uint8_t*>(to.elements)) {}

  HWY_INLINE void write(int64_t columns) const {
    int64_t column = 0;
#if HWY_TARGET != HWY_SCALAR
    for (; column + 4 * lanes <= columns; column += 4 * lanes) write_quads<4>(column);
    for (; column + 2 * lanes <= columns; column += 2 * lanes) write_quads<2>(column);
    for (; column + lanes <= columns; column += lanes) write_quads<1>(column);
#endif
    for (; column < columns; column += lanes) {
      write_vectors(0, column, std::min(lanes, columns - column));
    }
  }

 private:
#if HWY_TARGET != HWY_SCALAR
  /// A quad is so many vectors from each of as many rows as make four.
  template <int64_t vectors>
  HWY_INLINE void write_quads(int64_t column) const {
    constexpr int64_t rows = 4 / vectors;
    Floats scales[vectors];
    Floats biases[vectors];
    TENON_UNROLL
    for (int64_t v = 0; v < vectors; ++v) {
      scales[v] = hn::LoadU(df, scales_ + column + v * lanes);
      biases[v] = hn::LoadU(df, biases_ + column + v * lanes);
    }
    int64_t row = 0;
    for (; row + rows <= rows_; row += rows) {
      Quad quad;
      TENON_UNROLL
      for (int64_t i = 0; i < 4; ++i) {
        const int64_t v = i % vectors;
        quad[i] = round_.capped(
            steps_at(row + i / vectors, column + v * lanes, lanes, scales[v], biases[v]));
      }
      store_rows<rows>(all_bytes, round_.packed(quad), bytes_ + position(row, column), row_length_);
    }
    if (rows == 1) return;
    for (int64_t v = 0; v < vectors; ++v) write_vectors(row, column + v * lanes, lanes);
  }
#endif

  HWY_INLINE void write_vectors(int64_t first_row, int64_t column, int64_t count) const {
    const Floats scales = hn::LoadU(df, scales_ + column);
    const Floats biases = hn::LoadU(df, biases_ + column);
    for (int64_t row = first_row; row < rows_; ++row) {
      round_(steps_at(row, column, count, scales, biases), bytes_ + position(row, column), count);
    }
  }

  HWY_INLINE Floats steps_at(int64_t row, int64_t column, int64_t count, Floats scales,
                             Floats biases) const {
    const Floats sums = hn::ConvertTo(df, hn::Load(di, sums_.first + row * sums_.stride + column));
    return adjust_(hn::MulAdd(sums, scales, biases), position(row, column), count);
  }

  HWY_INLINE int64_t position(int64_t row, int64_t column) const {
    return start_ + row * row_length_ + column;
  }

  Rounder round_;
  Adjust adjust_;
  Sums sums_;
  int64_t rows_;
  int64_t row_length_;
  int64_t start_;
  const float* scales_;
  const float* biases_;
  uint8_t* bytes_;
};

HWY_NOINLINE HWY_FLATTEN void write_bytes(Sums sums, const Block& block, const Destination& to) {
  const auto keep = [](Floats steps, int64_t /*position*/, int64_t /*count*/)
                        HWY_ATTR { return steps; };
  ByteWriter(sums, block, to, to.coding, keep).write(block.columns);
}

HWY_NOINLINE HWY_FLATTEN void write_added_bytes(Sums sums, const Block& block,
                                                const Destination& to) {
  const Combination& addition = to.addition;
  const auto* residual = reinterpret_cast<const uint8_t*>(to.residual);
  const uint8_t flip = addition.b.flip;
  const Rounder round(to.coding);
  const Floats to_byte = hn::Set(df, static_cast<float>(to.coding.zero_point) - rounding_shifter);
  const Floats a_factor = hn::Set(df, addition.a_factor);
  const Floats b_factor = hn::Set(df, addition.b_factor);
  const Floats shift = hn::Set(df, addition.shift);
  const auto add = [=](Floats steps, int64_t position, int64_t count) HWY_ATTR {
    const Floats other = hn::MulAdd(load_floats(residual + position, count, flip), b_factor, shift);
    return hn::MulAdd(round.shifted(steps) + to_byte, a_factor, other);
  };
  ByteWriter(sums, block, to, addition.result, add).write(block.columns);
}

/// Calls `body(sums, column, position, count)` for each vector of a block.
template <class Body>
HWY_INLINE void for_sums(Sums sums, Block block, int64_t row_length, const Body& body) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const int64_t start = (block.row + row) * row_length + block.column;
    for_vectors(di, block.columns, [&](int64_t i, int64_t count) HWY_ATTR {
      body(hn::Load(di, sums.first + row * sums.stride + i), block.column + i, start + i, count);
    });
  }
}

HWY_NOINLINE HWY_FLATTEN void write_floats(Sums sums, const Block& block, const Destination& to) {
  auto* floats = reinterpret_cast<float*>(to.elements);
  const auto* residual = reinterpret_cast<const float*>(to.residual);
  const float* scales = to.scales;
  const float* biases = to.biases;
  const Floats factor = hn::Set(df, to.factor);
  const Activation activation = to.activation;
  math::with_activation(activation, [&]<Activation::Kind kind>() HWY_ATTR {
    for_sums(sums, block, to.row_length,
             [&](Integers exact, int64_t column, int64_t position, int64_t count) HWY_ATTR {
               Floats result =
                   hn::MulAdd(hn::ConvertTo(df, exact), hn::LoadU(df, scales + column) * factor,
                              hn::LoadU(df, biases + column));
               if (residual != nullptr) result += load(df, residual + position, count);
               store(math::activate<kind>(df, result, activation), df, floats + position, count);
             });
  });
}

}  // namespace

void write_block(Sums sums, const Block& block, const Destination& to) {
  if (to.dtype == TENON_FLOAT32) return write_floats(sums, block, to);
  if (to.residual != nullptr) return write_added_bytes(sums, block, to);
  if (to.dtype != TENON_INT32) return write_bytes(sums, block, to);
  auto* integers = reinterpret_cast<int32_t*>(to.elements);
  for_sums(sums, block, to.row_length,
           [&](Integers exact, int64_t /*column*/, int64_t position, int64_t count)
               HWY_ATTR { store(exact, di, integers + position, count); });
}

}  // namespace tenon::common::integer::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::integer {

HWY_EXPORT(write_block);

void write_sums(Sums sums, const Block& block, const Destination& destination) {
  TENON_DISPATCH(write_block)(sums, block, destination);
}

void finish_block(const sdk::Operands& operands, const Destination& destination,
                  const Block& block) {
  if (destination.remainder == nullptr) return;
  const int64_t begin = block.row * destination.row_length + block.column;
  destination.remainder->apply(operands, reinterpret_cast<float*>(destination.elements) + begin,
                               {begin, block.columns, block.rows, destination.row_length});
}

}  // namespace tenon::common::integer
#endif
