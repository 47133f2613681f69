// MatMul: turns operands of any rank and strides into a batch of GEMMs.
#include <tenon/sdk/matmul.hpp>

#include <optional>

#include "common/cost.hpp"
#include "common/gemm/gemm.hpp"
#include "common/weight_buffer.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/product_epilogue.hpp"
#include "cpu/dense/scratch.hpp"

namespace tenon::cpu {
namespace {

/// The matrices in a dense B.
struct RightMatrices {
  RightMatrices(sdk::Dims dims, bool transposed) {
    if (dims.empty()) return;
    k = dims.back();
    if (dims.size() == 1) return;
    n = dims[dims.size() - 2];
    if (!transposed) std::swap(k, n);
    count = sdk::product(dims.first(dims.size() - 2));
    row_stride = transposed ? 1 : n;
    column_stride = transposed ? k : 1;
  }

  int64_t count = 1;
  int64_t k = 1;
  int64_t n = 1;
  int64_t row_stride = 1;
  int64_t column_stride = 1;
};

/// A constant B: as panels or, where they would leave most lanes empty, as [n, k] for dot products.
class PackedRight {
 public:
  PackedRight(const RightMatrices& matrices, const sdk::NodeStore& store)
      : k_(matrices.k),
        n_(matrices.n),
        for_dots_(gemm::suits_dots(n_, k_)),
        matrix_floats_(k_ * (for_dots_ ? n_ : gemm::padded_columns(n_))),
        buffer_(store, for_dots_ ? "dots" : "panels", matrices.count * matrix_floats_,
                [&](float* target) { pack(matrices, store.node(), target); }) {}

  void describe(gemm::Shape& shape) const {
    shape.b_is_packed = !for_dots_;
    shape.b_row_stride = 1;
    shape.b_column_stride = k_;
  }

  /// The matrix that began at `offset` in B.
  const float* matrix(int64_t offset) const {
    return buffer_.data() + (offset == 0 ? 0 : offset / (k_ * n_) * matrix_floats_);
  }

 private:
  void pack(const RightMatrices& matrices, const sdk::Node& node, float* target) const {
    const float* data = node.constant<float>(1).data();
    for (int64_t i = 0; i < matrices.count && matrix_floats_ != 0; ++i) {
      pack_matrix({data + i * k_ * n_, matrices.row_stride, matrices.column_stride},
                  target + i * matrix_floats_);
    }
  }

  void pack_matrix(const gemm::StridedMatrix& source, float* target) const {
    if (!for_dots_) return gemm::pack_right(source, k_, n_, target);
    for (int64_t column = 0; column < n_; ++column) {
      for (int64_t row = 0; row < k_; ++row) *target++ = *source.from(row, column).data;
    }
  }

  int64_t k_;
  int64_t n_;
  bool for_dots_;
  int64_t matrix_floats_;
  common::WeightBuffer<float> buffer_;
};

/// Makes one tall product of a batch whose matrices share B and whose rows of A are evenly spaced.
void fold_batch(sdk::MatMulLayout& layout) {
  int64_t rows = layout.m;
  int64_t stride = layout.a.row_stride;
  for (size_t axis = layout.batch_rank; axis-- > 0;) {
    if (layout.batch_dims[axis] != 1) {
      if (rows == 1) stride = layout.a.batch_strides[axis];
      if (layout.b.batch_strides[axis] != 0 || layout.a.batch_strides[axis] != rows * stride) break;
    }
    rows *= layout.batch_dims[axis];
    layout.batch_rank = axis;
    layout.m = rows;
    layout.a.row_stride = stride;
  }
}

class MatMul {
 public:
  static constexpr const char* name = "matmul";
  static constexpr bool takes_epilogue = true;

  struct State {
    sdk::MatMulLayout layout;
    gemm::Gemm gemm;
    ScratchFloats scratch;
    ProductEpilogue epilogue;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!accept_operands_and_epilogue(node, 2, offer)) return;
    const RightMatrices right(node.input(1).hint(), is_transposed(node));
    const bool is_constant = node.input(1).is_constant();
    if (is_constant) {
      offer.will_pack(1);
    } else {
      offer.allow_strides(1);
    }
    if (!is_constant || !gemm::suits_dots(right.n, right.k)) offer.allow_strides(0);
    const double flops = 2 * common::hint_count(node.output(0)) * static_cast<double>(right.k);
    const double bytes = common::hint_bytes(node.input(0)) + common::hint_bytes(node.input(1)) +
                         common::hint_bytes(node.output(0));
    const double product = std::max(common::arithmetic_nanoseconds(flops, is_constant ? 0.88 : 0.8),
                                    common::traffic_nanoseconds(bytes));
    offer.set_cost(
        common::step_cost(product + epilogue_nanoseconds(node, 2), offer.thread_count()));
  }

  MatMul(const sdk::Node& node, const sdk::Environment& environment)
      : transposed_(is_transposed(node)),
        epilogue_(node.expression().begin(), node.expression().end()) {
    if (!node.input(1).is_constant()) return;
    packed_.emplace(RightMatrices(node.input(1).dims(), transposed_),
                    sdk::NodeStore(node, environment));
  }

  State resize(sdk::ResizeContext& context) const {
    sdk::MatMulLayout layout(context.input(0), context.input(1), context.output(0), transposed_);
    fold_batch(layout);
    gemm::Shape shape{.batch = sdk::product(layout.batch()),
                      .m = layout.m,
                      .n = layout.n,
                      .k = layout.k,
                      .a_row_stride = layout.a.row_stride,
                      .a_column_stride = layout.a.column_stride,
                      .b_row_stride = layout.b.row_stride,
                      .b_column_stride = layout.b.column_stride,
                      .c_row_stride = layout.n};
    if (packed_) packed_->describe(shape);
    gemm::Gemm gemm(shape, static_cast<int64_t>(context.thread_count()));
    context.set_algorithm(gemm.algorithm());
    const auto scratch =
        ScratchFloats::per_worker(context, gemm.scratch_floats(), gemm.grid().threaded);
    // With a vector for B, the output has no axis for the columns.
    const BiasPlace bias = context.input(1).rank() == 1 ? BiasPlace::none : BiasPlace::columns;
    return {layout, std::move(gemm), scratch, ProductEpilogue(epilogue_, context, bias)};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const sdk::MatMulLayout& layout = state.layout;
    const auto* a = context.input(0).data<const float>();
    const float* b = packed_ ? nullptr : context.input(1).data<const float>();
    auto* c = context.output(0).data<float>();
    const gemm::Finish finish = state.epilogue.finish(context, layout.n);
    state.gemm.grid().run(context, [&](const gemm::Task& task, int64_t worker) {
      const int64_t b_offset = layout.offset(layout.b, task.item);
      const int64_t first_row = task.item * layout.m;
      const gemm::Operands operands{a + layout.offset(layout.a, task.item),
                                    packed_ ? packed_->matrix(b_offset) : b + b_offset,
                                    c + first_row * layout.n, finish.from(first_row, 0)};
      state.gemm.run(task, operands, state.scratch.find(context, worker));
      const gemm::Range rows{first_row + task.rows.begin, first_row + task.rows.end};
      apply_to_block(state.epilogue.remainder(), context, c, layout.n, rows, task.columns);
    });
  }

 private:
  static bool is_transposed(const sdk::Node& node) {
    return node.attribute<int64_t>("transpose_b", 0) != 0;
  }

  bool transposed_;
  common::Instructions epilogue_;
  std::optional<PackedRight> packed_;
};

}  // namespace

void add_matmul(sdk::Backend& backend) {
  backend.add_kernel<MatMul>("MatMul", TENON_FLOAT32);
}

}  // namespace tenon::cpu
