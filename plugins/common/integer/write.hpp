// Takes a product's exact sums to its output.
#pragma once

#include <tenon/sdk/context.hpp>

#include <cstddef>
#include <cstdint>

#include "common/expression/activation.hpp"
#include "common/expression/epilogue.hpp"
#include "common/integer/runs.hpp"

namespace tenon::common::integer {

/// Where the sums go. They stay int32, or else become sum * scale + bias by column.
struct Destination {
  std::byte* elements;
  tenon_dtype dtype;
  int64_t row_length;
  /// Each may be read a vector past its last column.
  const float* scales;
  const float* biases;
  /// If not null, it is laid out as the elements are, may be them, and is added to each result.
  const std::byte* residual = nullptr;

  /// For bytes. With a residual, a result is rounded to these and is then the addition's `a`.
  Coding coding;
  Combination addition;

  /// For float32: a factor of every scale, and what follows the residual.
  float factor = 1;
  Activation activation;
  const Epilogue* remainder = nullptr;
};

/// A block of an output.
struct Block {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

/// Each row is whole vectors, and aligned to one.
struct Sums {
  const int32_t* first;
  int64_t stride;
};

/// Does all but the destination's remainder.
void write_sums(Sums sums, const Block& block, const Destination& destination);

/// Applies that remainder to a block that has been written. Long rows are best.
void finish_block(const sdk::Operands& operands, const Destination& destination,
                  const Block& block);

}  // namespace tenon::common::integer
