// cuBLASLt counts in columns, so it is asked for the transpose of the result: its A is MatMul's B.
#include "cuda/dense/cublaslt.hpp"

#include <cublasLt.h>
#include <tenon/sdk/matmul.hpp>
#include <tenon/sdk/once.hpp>

#include <array>
#include <numeric>

#include "common/gpu/frame/lasting.hpp"
#include "cuda/frame/queue.hpp"

namespace tenon::cuda {
namespace {

struct CublasLt {
  const Library& library = cublaslt_library();

  TENON_IMPORT(cublasLtCreate);
  TENON_IMPORT(cublasLtGetStatusString);
  TENON_IMPORT(cublasLtMatrixLayoutInit_internal);
  TENON_IMPORT(cublasLtMatrixLayoutSetAttribute);
  TENON_IMPORT(cublasLtMatmulDescInit_internal);
  TENON_IMPORT(cublasLtMatmulDescSetAttribute);
  TENON_IMPORT(cublasLtMatmulPreferenceInit_internal);
  TENON_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  TENON_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  TENON_IMPORT(cublasLtMatmul);
};

const CublasLt& lt() {
  return sdk::made_once([] { return CublasLt(); });
}

void check_lt(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  sdk::fail(status == CUBLAS_STATUS_ALLOC_FAILED ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_PLUGIN,
            "cuBLASLt failed: ", lt().cublasLtGetStatusString(status));
}

/// One for each context, for the life of the process; threads may share it.
cublasLtHandle_t lt_handle(const Context& context) {
  return gpu::lasting(&context, [] {
    cublasLtHandle_t handle = nullptr;
    check_lt(lt().cublasLtCreate(&handle));
    return handle;
  });
}

/// The products of one call, which are evenly spaced in each operand. Broadcasting can leave
/// several such runs.
struct BatchRun {
  explicit BatchRun(const sdk::MatMulLayout& layout) {
    for (size_t axis = layout.batch_rank; axis-- > 0;) {
      const int64_t size = layout.batch_dims[axis];
      if (size == 1) continue;
      const std::array along = {layout.a.batch_strides[axis], layout.b.batch_strides[axis]};
      if (count == 1) strides = along;
      if (along[0] != strides[0] * count || along[1] != strides[1] * count) break;
      count *= size;
    }
  }

  int64_t count = 1;
  std::array<int64_t, 2> strides{};  ///< of A and B
};

class LtProduct {
 public:
  LtProduct(const sdk::ResizeContext& context, bool transposes_b, const void* weights)
      : device_(&context.device<Device>()),
        layout_(context.input(0), context.input(1), context.output(0), transposes_b),
        run_(layout_),
        dtype_(context.output(0).dtype()),
        is_b_depth_major_(!transposes_b && context.input(1).rank() > 1),
        weights_(weights) {}

  /// False if the library has no algorithm for this share of the epilogue.
  bool choose(sdk::ResizeContext& context, const Fusion& fusion, int64_t rank) {
    fusion_ = fusion;
    const Current current(device_->context());
    handle_ = lt_handle(device_->context());
    // The heuristic looks only at the alignment of the bias.
    alignas(gpu::Device::least_alignment) static constexpr std::byte any_bias{};
    Descriptors described(*this, &any_bias);
    cublasLtMatmulPreferenceOpaque_t preference;
    set_preferences(preference);
    std::vector<cublasLtMatmulHeuristicResult_t> results(static_cast<size_t>(rank + 1));
    int count = 0;
    const cublasStatus_t status = lt().cublasLtMatmulAlgoGetHeuristic(
        handle_, &described.operation, &described.b, &described.a, &described.y, &described.y,
        &preference, static_cast<int>(results.size()), results.data(), &count);
    if (status != CUBLAS_STATUS_SUCCESS || count == 0) return false;
    const cublasLtMatmulHeuristicResult_t& chosen = results[static_cast<size_t>(count - 1)];
    algorithm_ = chosen.algo;
    workspace_ = Workspace(context, chosen.workspaceSize);
    return true;
  }

  void operator()(const sdk::RunContext& context) const {
    const Current current(device_->context());
    const auto input = [&](std::optional<size_t> number) {
      return number ? context.input(*number).bytes() : nullptr;
    };
    Descriptors described(*this, input(fusion_->bias()));
    const auto* b = weights_ != nullptr ? static_cast<const std::byte*>(weights_) : input(1);
    std::byte* y = context.output(0).bytes();
    const std::byte* addend = fusion_->residual() ? input(fusion_->residual()) : y;
    const float alpha = 1;
    const float beta = fusion_->residual() ? 1 : 0;
    const auto size = static_cast<int64_t>(sdk::byte_size(dtype_));
    for (int64_t first = 0; first < sdk::product(layout_.batch()); first += run_.count) {
      const int64_t start = first * layout_.m * layout_.n * size;
      check_lt(lt().cublasLtMatmul(
          handle_, &described.operation, &alpha, b + layout_.offset(layout_.b, first) * size,
          &described.b, input(0) + layout_.offset(layout_.a, first) * size, &described.a, &beta,
          addend + start, &described.y, y + start, &described.y, &algorithm_,
          workspace_.address(context), workspace_.size(), stream_of(context)));
    }
  }

 private:
  /// These hold an address, so each call makes its own, on the stack.
  struct Descriptors {
    Descriptors(const LtProduct& product, const void* bias) {
      const sdk::MatMulLayout& layout = product.layout_;
      const BatchRun& run = product.run_;
      // Where all share B, the batch is one taller product.
      const bool is_tall = run.strides[1] == 0;
      const int64_t m = is_tall ? layout.m * run.count : layout.m;
      const int32_t count = is_tall ? 1 : gpu::narrow(run.count);
      product.describe(a, {layout.k, m}, count, run.strides[0]);
      product.describe(b,
                       product.is_b_depth_major_ ? std::array{layout.n, layout.k}
                                                 : std::array{layout.k, layout.n},
                       count, run.strides[1]);
      product.describe(y, {layout.n, m}, count, layout.m * layout.n);
      product.describe(operation, bias);
    }

    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t a;
    cublasLtMatrixLayoutOpaque_t b;
    cublasLtMatrixLayoutOpaque_t y;
  };

  void describe(cublasLtMatrixLayoutOpaque_t& matrix, std::array<int64_t, 2> size, int32_t count,
                int64_t stride) const {
    const cudaDataType type = dtype_ == TENON_FLOAT32   ? CUDA_R_32F
                              : dtype_ == TENON_FLOAT16 ? CUDA_R_16F
                                                        : CUDA_R_16BF;
    check_lt(lt().cublasLtMatrixLayoutInit_internal(&matrix, sizeof matrix, type,
                                                    static_cast<uint64_t>(size[0]),
                                                    static_cast<uint64_t>(size[1]), size[0]));
    if (count == 1) return;
    const auto set = [&](cublasLtMatrixLayoutAttribute_t key, auto value) {
      check_lt(lt().cublasLtMatrixLayoutSetAttribute(&matrix, key, &value, sizeof value));
    };
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count);
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
  }

  void describe(cublasLtMatmulDescOpaque_t& operation, const void* bias) const {
    const bool is_tf32 = dtype_ == TENON_FLOAT32 && device_->allows_tf32();
    check_lt(lt().cublasLtMatmulDescInit_internal(
        &operation, sizeof operation, is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
        CUDA_R_32F));
    const auto set = [&](cublasLtMatmulDescAttributes_t key, auto value) {
      check_lt(lt().cublasLtMatmulDescSetAttribute(&operation, key, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{is_b_depth_major_ ? CUBLAS_OP_N : CUBLAS_OP_T});
    uint32_t epilogue = fusion_->bias() ? CUBLASLT_EPILOGUE_BIAS : 0;
    if (fusion_->activation() == Activation::gelu) epilogue |= CUBLASLT_EPILOGUE_GELU;
    if (epilogue != 0) set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    if (fusion_->bias()) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  void set_preferences(cublasLtMatmulPreferenceOpaque_t& preference) const {
    check_lt(lt().cublasLtMatmulPreferenceInit_internal(&preference, sizeof preference));
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t key, auto value) {
      check_lt(lt().cublasLtMatmulPreferenceSetAttribute(&preference, key, &value, sizeof value));
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{32} << 20);
    // The other schemes add partial sums in the result's dtype, or in no fixed order.
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    // The library does not see where the later calls of a batch start.
    const bool is_one_call = run_.count == sdk::product(layout_.batch());
    const auto alignment = [&](int64_t matrix_count) {
      const size_t bytes =
          is_one_call ? 0 : sdk::byte_size(dtype_, static_cast<size_t>(matrix_count));
      return static_cast<uint32_t>(std::gcd(bytes, gpu::Device::least_alignment));
    };
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(layout_.k * layout_.n));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(layout_.m * layout_.k));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(layout_.m * layout_.n));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(layout_.m * layout_.n));
  }

  const Device* device_;
  sdk::MatMulLayout layout_;
  BatchRun run_;
  tenon_dtype dtype_;
  bool is_b_depth_major_;
  const void* weights_;
  std::optional<Fusion> fusion_;
  cublasLtHandle_t handle_ = nullptr;
  cublasLtMatmulAlgo_t algorithm_{};
  Workspace workspace_;
};

}  // namespace

LibraryCall cublaslt_matmul(sdk::ResizeContext& context, bool transposes_b, const void* weights,
                            const Fusion& epilogue, const LibraryChoice& choice) {
  if (context.input(0).dim(-1) == 0) return {.after = epilogue.finish(context, /*has_sums=*/false)};
  LtProduct product(context, transposes_b, weights);
  // Its ReLU is not used, since some algorithms turn NaN into 0.
  const Fusion first = choice.fuses ? epilogue.widest(context, Activation::gelu) : epilogue;
  for (const Fusion& fusion : {first, epilogue}) {
    if (!product.choose(context, fusion, choice.rank)) continue;
    context.set_algorithm(sdk::text("cublaslt", fusion.name()));
    return {.library = std::move(product), .after = fusion.finish(context)};
  }
  sdk::fail(TENON_ERROR_UNSUPPORTED, "cuBLASLt has no algorithm for these shapes");
}

}  // namespace tenon::cuda
