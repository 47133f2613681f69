// Applies the terms and the clamp of a Finish to one vector of a product.
#if defined(TENON_GEMM_FINISH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_GEMM_FINISH_INL
#undef TENON_GEMM_FINISH_INL
#else
#define TENON_GEMM_FINISH_INL
#endif

#include "common/gemm/finish.hpp"
#include "common/gemm/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

/// `sum` holds `count` elements of a row, from `column` on.
HWY_INLINE Vector finished(Vector sum, const Finish& finish, int64_t row, int64_t column,
                           int64_t count) {
  if (finish.column_bias != nullptr) sum += load_first(finish.column_bias + column, count);
  if (finish.row_bias != nullptr) sum += hn::Set(tag, finish.row_bias[row]);
  if (finish.residual != nullptr) {
    sum += load_first(finish.residual + row * finish.residual_stride + column, count);
  }
  return clamp(sum, finish.low, finish.high);
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
