// The loops around the tiles. A block of A stays in the L2 cache while panels of B stream past it.
#include "common/gemm/gemm.hpp"

#include <tenon/sdk/once.hpp>
#include <tenon/sdk/tensor.hpp>

#include <array>
#include <cstdlib>

#include "common/caches.hpp"
#include "common/isa.hpp"

namespace tenon::common::gemm {
namespace {

/// With no more rows than this, B is read too few times to repay a copy.
constexpr int64_t few_rows = 2 * tile_rows;
/// B fits the L1 cache however it lies if it spans no more floats than this.
constexpr int64_t small_span = 4096;

/// The tall tile's, unless that would leave a narrower panel over.
int64_t packed_width(int64_t n) {
  return padded_columns(n) % tall_panel_width() == 0 ? tall_panel_width() : panel_width();
}

}  // namespace

void pack_right(const StridedMatrix& b, int64_t k, int64_t n, float* panels) {
  pack_panels(b, k, n, packed_width(n), panels);
}

int64_t cached_floats() {
  return sdk::made_once([] { return l2_cache_bytes() * 3 / 8 / int64_t{sizeof(float)}; });
}

bool suits_dots(int64_t n, int64_t k) {
  return 2 * n <= vector_lanes() && k >= 8 * n && k >= vector_lanes();
}

bool suits_prefetching(int64_t m, int64_t b_floats) {
  // One tile reads B once and in order. Prefetches then slow it if B is in a cache, and gain least
  // when it has one row.
  if (m > tile_rows) return true;
  if (m <= 2 && one_stream_saturates()) return false;
  return b_floats > (m == 1 ? 8 : 1) * cached_floats();
}

Gemm::Gemm(const Shape& shape, int64_t threads)
    : shape_(shape),
      route_(choose_route(shape)),
      width_(shape.b_is_packed ? packed_width(shape.n) : panel_width()),
      depth_(choose_depth()) {
  const int64_t height = width_ == panel_width() ? tile_rows : tall_tile_rows;
  grid_ = {shape.batch, {shape.m, height}, {shape.n, width_}};
  grid_.rows.limit(cached_floats() / depth_);
  // The task's part of c is also revisited: by each pass along k, and by an epilogue.
  grid_.columns.limit(cached_floats() / std::max<int64_t>(grid_.rows.longest(), 1));
  const auto k = static_cast<double>(shape.k + 8);
  const double b_time = route_ == Route::packed_by_task ? 2 * fetch_time : fetch_time;
  grid_.share_among(threads, {k * multiply_add_time(), k * fetch_time / 8, k * b_time});

  if (shape.a_column_stride == 1) return;
  a_offsets_.resize(depth_);
  for (int64_t i = 0; i < depth_; ++i) a_offsets_[i] = i * shape.a_column_stride;
}

Gemm::Route Gemm::choose_route(const Shape& shape) {
  if (shape.b_is_packed) return Route::prepacked;
  if (shape.a_column_stride == 1 && shape.b_row_stride == 1 &&
      (suits_dots(shape.n, shape.k) || shape.m <= 2)) {
    return Route::dots;
  }
  const bool is_small = shape.k * std::abs(shape.b_row_stride) <= small_span;
  if (shape.b_column_stride == 1 && (shape.m <= few_rows || is_small)) return Route::in_place;
  return Route::packed_by_task;
}

int64_t Gemm::choose_depth() const {
  if (route_ == Route::dots) return std::max<int64_t>(shape_.k, 1);
  int64_t most = 384;
  // A shallower block of A has more rows to share each copy of a panel.
  if (route_ == Route::packed_by_task) most = 192;
  // Each row of a wide B is a stream of its own, and the processor follows few at once.
  if (route_ == Route::in_place && shape_.n > 2 * width_) most = 32;
  Cut passes{std::max<int64_t>(shape_.k, 1), 4};
  passes.limit(most);
  return passes.longest();
}

const char* Gemm::algorithm() const {
  constexpr std::array names = {"prepacked", "packed by task", "in place", "dots"};
  return names[static_cast<size_t>(route_)];
}

int64_t Gemm::scratch_floats() const {
  const bool packs = route_ == Route::packed_by_task ||
                     (route_ == Route::in_place && shape_.n != padded_columns(shape_.n));
  return packs ? sdk::round_up(depth_ * std::min(width_, padded_columns(shape_.n)), 16) : 0;
}

void Gemm::run(const Task& task, const Operands& operands, float* scratch) const {
  if (route_ == Route::dots) return run_dots(task, operands);
  const int64_t row = task.rows.begin;
  PanelProduct product{
      .m = task.rows.size(), .c_stride = shape_.c_row_stride, .holds_pairs = shape_.holds_pairs};
  product.a.row_stride = shape_.a_row_stride;
  product.a.column_offsets = a_offsets_.empty() ? adjacent_offsets() : a_offsets_.data();
  const auto multiply = [&](int64_t step, int64_t column) {
    product.k = std::min(depth_, shape_.k - step);
    product.n = std::min(width_, task.columns.end - column);
    product.a.data = operands.a + row * shape_.a_row_stride + step * shape_.a_column_stride;
    product.c = operands.c + row * shape_.c_row_stride + column;
    product.accumulate = step != 0;
    product.finish = step + depth_ >= shape_.k ? operands.finish.from(row, column) : Finish{};
    find_panel(task, operands.b, step, column, scratch, product);
    multiply_panel(product);
  };
  const int64_t steps = std::max<int64_t>(shape_.k, 1);
  const auto [first, end] = task.columns;
  if (streams_b()) {
    for (int64_t column = first; column < end; column += width_) {
      for (int64_t step = 0; step < steps; step += depth_) multiply(step, column);
    }
    return;
  }
  for (int64_t step = 0; step < steps; step += depth_) {
    for (int64_t column = first; column < end; column += width_) multiply(step, column);
  }
}

/// Points `product` at the part of B that starts at row `step` and at `column`.
void Gemm::find_panel(const Task& task, const float* b, int64_t step, int64_t column,
                      float* scratch, PanelProduct& product) const {
  product.b_stride = padded_columns(product.n);
  if (route_ != Route::prepacked) {
    const StridedMatrix part =
        StridedMatrix{b, shape_.b_row_stride, shape_.b_column_stride}.from(step, column);
    if (route_ == Route::in_place && product.b_stride == product.n) {
      product.b = part.data;
      product.b_stride = part.row_stride;
    } else {
      pack_panel(part, product.k, product.n, scratch);
      product.b = scratch;
    }
    return;
  }

  product.b = b + column * shape_.k + step * product.b_stride;
  if (!suits_prefetching(product.m, shape_.k * shape_.n)) return;
  find_upcoming(task, b, step, column, product);
}

/// After a task's last panel comes the first of the next task, which this worker most likely runs.
void Gemm::find_upcoming(const Task& task, const float* b, int64_t step, int64_t column,
                         PanelProduct& product) const {
  const bool is_last_step = step + depth_ >= shape_.k;
  const bool is_last_column = column + product.n == task.columns.end;
  if (is_last_step && (is_last_column || streams_b())) {
    step = 0;
    column += product.n;
  } else if (streams_b()) {
    step += depth_;
  } else if (is_last_column) {
    step += depth_;
    column = task.columns.begin;
  } else {
    column += product.n;
  }
  const int64_t width = padded_columns(std::min(width_, shape_.n - column));
  product.upcoming = b + column * shape_.k + step * width;
  product.upcoming_count = std::min(depth_, shape_.k - step) * width;
}

void Gemm::run_dots(const Task& task, const Operands& operands) const {
  const int64_t row = task.rows.begin;
  const int64_t column = task.columns.begin;
  multiply_by_dots({.m = task.rows.size(),
                    .n = task.columns.size(),
                    .k = shape_.k,
                    .a = {operands.a + row * shape_.a_row_stride, shape_.a_row_stride},
                    .b = operands.b + column * shape_.b_column_stride,
                    .b_stride = shape_.b_column_stride,
                    .c = operands.c + row * shape_.c_row_stride + column,
                    .c_stride = shape_.c_row_stride,
                    .finish = operands.finish.from(row, column)});
}

}  // namespace tenon::common::gemm
