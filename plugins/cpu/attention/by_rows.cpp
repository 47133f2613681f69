// Dot products with the keys, a softmax along each row, and a product with the values.
#include "cpu/attention/by_rows.hpp"

#include "common/gemm/gemm.hpp"
#include "cpu/attention/weigh.hpp"

namespace tenon::cpu::attention {
namespace {

constexpr int64_t most_task_rows = 32;

/// sums[rows, size] = weights[rows, keys] * values[keys, size]
void sum_values(const float* weights, int64_t rows, int64_t keys, gemm::StridedMatrix values,
                int64_t size, float* sums) {
  // Few enough that a second tile of rows finds them in the L1 cache.
  constexpr int64_t keys_together = 64;
  for (int64_t key = 0; key == 0 || key < keys; key += keys_together) {
    for (int64_t column = 0; column < size; column += gemm::panel_width()) {
      gemm::multiply_panel({.m = rows,
                            .n = std::min(gemm::panel_width(), size - column),
                            .k = std::min(keys_together, keys - key),
                            .a = {weights + key, keys, nullptr, gemm::adjacent_offsets()},
                            .b = values.from(key, column).data,
                            .b_stride = values.row_stride,
                            .c = sums + column,
                            .c_stride = size,
                            .accumulate = key != 0});
    }
  }
}

}  // namespace

bool ByRows::suits(const Problem& problem, const sdk::ResizeContext& context) {
  return 2 * problem.queries <= common::vector_lanes() && problem.size > 1 &&
         problem.value_size % common::vector_lanes() == 0 && context.input(1).strides()[3] == 1 &&
         context.input(2).strides()[3] == 1;
}

ByRows::ByRows(const Problem& problem, int64_t threads) : problem_(problem) {
  grid_ = {problem.batch * problem.groups, {problem.group_size()}, {1}};
  grid_.rows.limit(most_task_rows / problem.queries);
  const auto floats = static_cast<double>(problem.keys * (problem.size + problem.value_size));
  const double head_time =
      2 * floats * static_cast<double>(problem.queries) * gemm::multiply_add_time();
  grid_.share_among(threads, {head_time, 0, floats * gemm::fetch_time});
}

int64_t ByRows::scratch_floats() const {
  const int64_t rows = grid_.rows.longest() * problem_.queries;
  return rows * (gemm::padded_columns(problem_.size) + problem_.value_size + problem_.keys) +
         problem_.keys;
}

void ByRows::run(const gemm::Task& task, const Tensors& tensors, float* scratch) const {
  const int64_t item = task.item / problem_.groups;
  const int64_t first_head = task.item % problem_.groups * problem_.group_size() + task.rows.begin;
  const int64_t queries = problem_.queries;
  const int64_t rows = task.rows.size() * queries;
  const int64_t query_stride = gemm::padded_columns(problem_.size);
  const gemm::Range keys = problem_.keys_seen_by({0, queries});
  float* const scaled = scratch;
  float* const sums = scaled + rows * query_stride;
  float* const scores = sums + rows * problem_.value_size;
  float* const room = scores + rows * keys.size();

  for (int64_t i = 0; i < task.rows.size(); ++i) {
    gemm::pack_panel(tensors.head(item, first_head + i).queries, queries, problem_.size,
                     scaled + i * queries * query_stride);
  }
  scale(scaled, rows * query_stride, problem_.scale);
  const Head shared = tensors.head(item, first_head);
  gemm::multiply_by_dots({.m = rows,
                          .n = keys.size(),
                          .k = problem_.size,
                          .a = {scaled, query_stride},
                          .b = shared.keys.from(keys.begin, 0).data,
                          .b_stride = shared.keys.row_stride,
                          .c = scores,
                          .c_stride = keys.size()});
  for (int64_t row = 0; row < rows; ++row) {
    const Mask mask = tensors.head(item, first_head + row / queries).mask;
    weigh(mask, row % queries, keys, scores + row * keys.size(), room);
  }
  sum_values(scores, rows, keys.size(), shared.values.from(keys.begin, 0), problem_.value_size,
             sums);
  for (int64_t row = 0; row < rows; ++row) {
    float* target = shared.result + row % queries * shared.result_stride;
    std::copy_n(sums + row * problem_.value_size, problem_.value_size,
                target + row / queries * problem_.value_size);
  }
}

void ByRows::weigh(const Mask& mask, int64_t query, gemm::Range keys, float* scores,
                   float* room) const {
  const gemm::Range seen = problem_.keys_seen_by({query, query + 1});
  float* const begin = scores + (seen.begin - keys.begin);
  std::fill(scores, begin, 0.0F);
  std::fill(begin + seen.size(), scores + keys.size(), 0.0F);
  const float* bias = mask.is_present() ? mask.row(query, seen, room) : nullptr;
  weigh_row(problem_.softcap, begin, bias, seen.size());
}

}  // namespace tenon::cpu::attention
