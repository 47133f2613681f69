// A pointwise convolution as weights[out, in] * image[in, positions].
#include "cpu/dense/conv/algorithm.hpp"

namespace tenon::cpu {
namespace {

class Pointwise final : public ConvAlgorithm {
 public:
  Pointwise(const ConvShape& shape, int64_t threads)
      : gemm_({.batch = shape.images * shape.groups,
               .m = shape.out_channels,
               .n = shape.output_plane,
               .k = shape.in_channels,
               .a_row_stride = shape.in_channels,
               .b_row_stride = shape.input_plane,
               .c_row_stride = shape.output_plane},
              threads) {}

  const char* name() const override { return "pointwise"; }
  const gemm::Grid& grid() const override { return gemm_.grid(); }
  int64_t scratch_floats() const override { return gemm_.scratch_floats(); }

  OutputBlock run(const gemm::Task& task, const GroupOperands& operands,
                  float* scratch) const override {
    gemm_.run(task, {operands.weights, operands.image, operands.output, operands.finish}, scratch);
    return {task.rows, task.columns};
  }

 private:
  gemm::Gemm gemm_;
};

}  // namespace

std::unique_ptr<ConvAlgorithm> make_pointwise(const ConvShape& shape, int64_t threads) {
  return std::make_unique<Pointwise>(shape, threads);
}

}  // namespace tenon::cpu
