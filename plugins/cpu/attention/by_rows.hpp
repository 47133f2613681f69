// Attention for too few queries to fill a vector, as in generating one token.
#pragma once

#include "cpu/attention/problem.hpp"

namespace tenon::cpu::attention {

/// Reading the keys and values is then all the work, so a task takes the heads of one group
/// together and reads them once, where they lie. It holds a whole row of scores for each query.
class ByRows {
 public:
  static bool suits(const Problem& problem, const sdk::ResizeContext& context);

  ByRows(const Problem& problem, int64_t threads);

  const gemm::Grid& grid() const { return grid_; }
  int64_t scratch_floats() const;
  void run(const gemm::Task& task, const Tensors& tensors, float* scratch) const;

 private:
  /// Turns a query's scores for `keys` into weights.
  void weigh(const Mask& mask, int64_t query, gemm::Range keys, float* scores, float* room) const;

  Problem problem_;
  gemm::Grid grid_;  ///< its rows are the heads of a group
};

}  // namespace tenon::cpu::attention
