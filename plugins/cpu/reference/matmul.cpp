// MatMul: every row of A against a block of B's columns at a time.
#include <tenon/sdk/matmul.hpp>

#include "cpu/reference/block.hpp"
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

/// Computes the block of columns that starts at `first`, in product number `batch`.
template <class Sum>
void multiply_columns(const sdk::RunContext& context, const sdk::MatMulLayout& layout,
                      int64_t batch, int64_t first) {
  const Reader<Sum> a(context.input(0));
  const Reader<Sum> b(context.input(1));
  const Writer<Sum> output(context.output(0));
  const int64_t width = std::min(block_size, layout.n - first);
  const int64_t a_start = layout.offset(layout.a, batch);
  const int64_t b_start = layout.offset(layout.b, batch) + first * layout.b.column_stride;

  auto* b_rows = context.scratch<Block<Sum>>();
  for (int64_t k = 0; k < layout.k; ++k) {
    b_rows[k] = {};
    for (int64_t n = 0; n < width; ++n) {
      b_rows[k][n] = b[b_start + k * layout.b.row_stride + n * layout.b.column_stride];
    }
  }
  for (int64_t m = 0; m < layout.m; ++m) {
    Block<Sum> sums{};
    for (int64_t k = 0; k < layout.k; ++k) {
      add_scaled(sums, a[a_start + m * layout.a.row_stride + k * layout.a.column_stride],
                 b_rows[k]);
    }
    for (int64_t n = 0; n < width; ++n) {
      output.set((batch * layout.m + m) * layout.n + first + n, sums[n]);
    }
  }
}

struct MatMul {
  explicit MatMul(const sdk::Node& node) : transpose_b(node.attribute<bool>("transpose_b")) {}

  sdk::MatMulLayout resize(sdk::ResizeContext& context) const {
    const sdk::MatMulLayout layout(context.input(0), context.input(1), context.output(0),
                                   transpose_b);
    context.reserve_scratch(layout.k * sizeof(Block<double>));
    return layout;
  }

  static void run(sdk::RunContext& context, const sdk::MatMulLayout& layout) {
    visit_sum_type(context.output(0).dtype(), [&]<class Sum>(Sum) {
      for (int64_t batch = 0; batch < sdk::product(layout.batch()); ++batch) {
        for (int64_t first = 0; first < layout.n; first += block_size) {
          multiply_columns<Sum>(context, layout, batch, first);
        }
      }
    });
  }

  bool transpose_b;
};

}  // namespace

void add_matmul(sdk::Backend& backend) {
  backend.add_kernel<MatMul>("MatMul", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
