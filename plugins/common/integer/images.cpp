// Tabulates the places in a band of padded rows.
#include "common/integer/images.hpp"

namespace tenon::common::integer {
namespace {

std::vector<int32_t> lattice(int64_t rows, int64_t row_step, int64_t columns, int64_t column_step) {
  std::vector<int32_t> offsets;
  offsets.reserve(static_cast<size_t>(rows * columns));
  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      offsets.push_back(static_cast<int32_t>(y * row_step + x * column_step));
    }
  }
  return offsets;
}

}  // namespace

std::vector<int32_t> Images::window_starts(int64_t output_rows, int64_t size) const {
  const int64_t row_step = output_rows == 1 ? 0 : rows.stride * padded_width() * size;
  return lattice(output_rows, row_step, columns.output, columns.stride * size);
}

std::vector<int32_t> Images::tap_offsets(int64_t size) const {
  const int64_t row_step = rows.kernel == 1 ? 0 : rows.dilation * padded_width() * size;
  return lattice(rows.kernel, row_step, columns.kernel, columns.dilation * size);
}

int64_t Images::band_size(int64_t output_rows, int64_t size) const {
  int32_t pixels = 0;
  int32_t total = 0;
  if (__builtin_mul_overflow(reach(rows, output_rows), padded_width(), &pixels) ||
      __builtin_mul_overflow(pixels, size, &total)) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "the rows under one window have 2^31 elements or more");
  }
  return total;
}

}  // namespace tenon::common::integer
