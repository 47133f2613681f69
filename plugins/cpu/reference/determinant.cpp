// Det, by Gaussian elimination with partial pivoting.
#include <algorithm>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

/// Overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  const auto row = [&](int64_t i) { return matrix + i * size; };
  double result = 1;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (beats(std::abs(row(i)[k]), std::abs(row(pivot)[k]), /*is_max=*/true)) pivot = i;
    }
    if (row(pivot)[k] == 0) return 0;
    if (pivot != k) {
      std::swap_ranges(row(k), row(k + 1), row(pivot));
      result = -result;
    }
    result *= row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return result;
}

struct Det {
  static void resize(sdk::ResizeContext& context) {
    const int64_t size = context.input(0).dim(-1);
    context.reserve_scratch(size * size * sizeof(double));
  }

  static void run(sdk::RunContext& context) {
    const int64_t size = context.input(0).dim(-1);
    const Reader<double> input(context.input(0));
    const Writer<double> output(context.output(0));
    auto* matrix = context.scratch<double>();
    for (int64_t batch = 0; batch < context.output(0).count(); ++batch) {
      for (int64_t i = 0; i < size * size; ++i) matrix[i] = input[batch * size * size + i];
      output.set(batch, determinant(matrix, size));
    }
  }
};

}  // namespace

void add_determinant(sdk::Backend& backend) {
  backend.add_kernel<Det>("Det", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
