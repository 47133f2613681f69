// A batch of matrix products, blocked for the caches and cut into tasks.
#pragma once

#include <cstdint>
#include <vector>

#include "common/cost.hpp"
#include "common/gemm/grid.hpp"
#include "common/gemm/pack.hpp"
#include "common/gemm/tile.hpp"

namespace tenon::common::gemm {

/// The floats of A that one task should revisit, so that they stay in the L2 cache beside B.
int64_t cached_floats();

/// Nanoseconds for a multiplication and addition in a full tile, and for reading a float from
/// beyond the L2 cache.
inline double multiply_add_time() {
  return arithmetic_nanoseconds(2);
}
constexpr double fetch_time = traffic_nanoseconds(sizeof(float));

/// c[m, n] = a[m, k] * b[k, n], `batch` times. The strides count elements.
struct Shape {
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t a_row_stride = 0;
  int64_t a_column_stride = 1;
  bool b_is_packed = false;  ///< by pack_right; its strides are then unused
  int64_t b_row_stride = 0;
  int64_t b_column_stride = 1;
  int64_t c_row_stride = 0;
  bool holds_pairs = false;  ///< see pairs.hpp; B is then packed
};

/// The matrices of one product.
struct Operands {
  const float* a = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  Finish finish;
};

/// Packs a constant b[k, n] for Gemm, into k * padded_columns(n) floats.
void pack_right(const StridedMatrix& b, int64_t k, int64_t n, float* panels);

/// Whether dot products beat the tiles, given operands that both have adjacent elements along k.
bool suits_dots(int64_t n, int64_t k);

/// Whether a product with `m` rows should fetch a B of this many floats ahead of its use.
bool suits_prefetching(int64_t m, int64_t b_floats);

/// The plan for one Shape. It is cheap to make, and all threads may use it at once.
class Gemm {
 public:
  Gemm(const Shape& shape, int64_t threads);

  const Shape& shape() const { return shape_; }
  const Grid& grid() const { return grid_; }
  const char* algorithm() const;

  /// The floats of scratch memory that each worker needs; a multiple of a cache line.
  int64_t scratch_floats() const;

  /// Computes a task's part of c.
  void run(const Task& task, const Operands& operands, float* scratch) const;

 private:
  /// How B reaches the arithmetic.
  enum class Route : uint8_t { prepacked, packed_by_task, in_place, dots };

  static Route choose_route(const Shape& shape);
  int64_t choose_depth() const;
  /// One tile's rows of A stay cached at any depth, so B can be read from end to end.
  bool streams_b() const { return route_ == Route::prepacked && shape_.m <= tile_rows; }
  void run_dots(const Task& task, const Operands& operands) const;
  void find_panel(const Task& task, const float* b, int64_t step, int64_t column, float* scratch,
                  PanelProduct& product) const;
  void find_upcoming(const Task& task, const float* b, int64_t step, int64_t column,
                     PanelProduct& product) const;

  Shape shape_;
  Route route_;
  int64_t width_;  ///< of a panel
  int64_t depth_;  ///< the part of k in one pass over c
  Grid grid_;
  std::vector<int64_t> a_offsets_;  ///< empty where adjacent_offsets() serves
};

}  // namespace tenon::common::gemm
