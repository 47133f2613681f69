// Tiled attention's two products. They are too shallow to repay what a general tile does before and
// after its loop, so they have tiles of their own.
#pragma once

#include <cstdint>

#include "cpu/attention/weigh.hpp"

namespace tenon::cpu::attention {

/// The queries in a full panel.
int64_t panel_queries();

/// Rows that the caller reads next, where no prefetcher of the processor's would find them. A
/// product fetches them at an even pace behind its arithmetic.
struct UpcomingRows {
  const float* first = nullptr;
  int64_t stride = 0;
  int64_t count = 0;
  int64_t length = 0;
};

/// block.scores = keys[block.keys, size] * queries[size, block.width]. The rows of `keys` are
/// gemm::padded_columns(size) apart, and the scores need room for gemm::padded_columns(block.keys).
void score_keys(const float* keys, const float* queries, int64_t size, const ScoreBlock& block,
                UpcomingRows upcoming);

/// Shrinks the sums of `softmax`, and adds the values of the block's keys by their weights. The
/// values are in panels of one vector that lie `panel_stride` apart.
void add_values(const float* values, int64_t panel_stride, const ScoreBlock& block,
                const RunningSoftmax& softmax, UpcomingRows upcoming);

}  // namespace tenon::cpu::attention
