// An epilogue as the products take it: a Finish for the tiles, and a remainder for their blocks.
#pragma once

#include <tenon/sdk/context.hpp>

#include "common/expression/epilogue.hpp"
#include "common/gemm/finish.hpp"
#include "common/gemm/grid.hpp"

namespace tenon::cpu {

namespace gemm = common::gemm;

/// Declines the node, and returns false, unless its first `operands` inputs are float32 and its
/// epilogue can be run.
bool accept_operands_and_epilogue(const sdk::Node& node, size_t operands, sdk::Offer& offer);

/// What a node's epilogue adds to its time on one core. The epilogue's inputs begin at `operands`.
double epilogue_nanoseconds(const sdk::Node& node, size_t operands);

/// The bias that the tiles can take from an epilogue.
enum class BiasPlace : uint8_t {
  none,
  channels,  ///< axis 1 of the output, which runs down the rows of a product
  columns,   ///< its last axis
};

class ProductEpilogue {
 public:
  ProductEpilogue(sdk::Expression expression, const sdk::Operands& operands, BiasPlace place);

  /// For output 0 as a matrix with rows of `row_length`. Valid while this object is.
  gemm::Finish finish(const sdk::Operands& operands, int64_t row_length) const;

  const common::Epilogue& remainder() const { return remainder_; }

 private:
  BiasPlace place_;
  common::SplitEpilogue split_;
  common::Epilogue remainder_;
};

/// Applies `epilogue` to a block of `output`, which is a matrix with rows of `row_length`.
inline void apply_to_block(const common::Epilogue& epilogue, const sdk::Operands& operands,
                           float* output, int64_t row_length, gemm::Range rows,
                           gemm::Range columns) {
  if (epilogue.empty()) return;
  const int64_t begin = rows.begin * row_length + columns.begin;
  common::Piece piece{begin, columns.size(), rows.size(), row_length};
  if (columns.size() == row_length) piece = {begin, rows.size() * row_length};
  epilogue.apply(operands, output + begin, piece);
}

}  // namespace tenon::cpu
