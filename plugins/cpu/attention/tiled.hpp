// Attention for many queries, in blocks that stay in cache.
#pragma once

#include "cpu/attention/problem.hpp"

namespace tenon::cpu::attention {

/// Both products are transposed, so that the queries lie across the lanes: the scores are K Qᵀ and
/// the result is Vᵀ times the weights. The softmax then needs no sum across a vector, and the
/// weights are already the panel that the second product reads.
///
/// A task is some panels of one head's queries. It takes the keys a block at a time, so its memory
/// does not grow with them.
class Tiled {
 public:
  Tiled(const Problem& problem, int64_t threads);

  const gemm::Grid& grid() const { return grid_; }
  int64_t scratch_floats() const;
  void run(const gemm::Task& task, const Tensors& tensors, float* scratch) const;

 private:
  struct Places;
  class Worker;

  Problem problem_;
  gemm::Grid grid_;  ///< its rows are queries
  int64_t block_keys_;
};

}  // namespace tenon::cpu::attention
