// Activations over a block of a matrix.
#include "common/gemm/finish.hpp"

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/gemm/finish.cpp"
#include <hwy/foreach_target.h>

#include "common/expression/activation-inl.hpp"
#include "common/gemm/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::common::gemm::HWY_NAMESPACE {

void activate_rows(const Activation& shared, float* block, int64_t rows, int64_t columns,
                   int64_t stride) {
  // The compiler would read the original again after every store.
  const Activation activation = shared;
  math::with_activation(activation, [&]<Activation::Kind kind>() HWY_ATTR {
    const int64_t whole = columns / lanes * lanes;
    for (int64_t i = 0; i < rows; ++i) {
      float* row = block + i * stride;
      for (int64_t j = 0; j < whole; j += lanes) {
        hn::StoreU(math::activate<kind>(tag, hn::LoadU(tag, row + j), activation), tag, row + j);
      }
      if (whole == columns) continue;
      const Vector rest = load_first(row + whole, columns - whole);
      store_first(math::activate<kind>(tag, rest, activation), row + whole, columns - whole);
    }
  });
}

}  // namespace tenon::common::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::common::gemm {

HWY_EXPORT(activate_rows);

void activate_block(const Activation& activation, float* block, int64_t rows, int64_t columns,
                    int64_t stride) {
  TENON_DISPATCH(activate_rows)(activation, block, rows, columns, stride);
}

}  // namespace tenon::common::gemm
#endif
