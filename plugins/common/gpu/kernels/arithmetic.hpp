// The start of the source of a kernel that adds, multiplies or compares elements of any dtype.
#pragma once

#include <tenon/sdk/dtype.hpp>

#include "common/gpu/frame/source.hpp"

namespace tenon::gpu {

/// The dtype in which totals are kept.
constexpr tenon_dtype sum_dtype(tenon_dtype dtype) {
  if (dtype == TENON_FLOAT64 || dtype == TENON_UINT64) return dtype;
  return sdk::is_float(dtype) ? TENON_FLOAT32 : TENON_INT64;
}

/// Defines T as `dtype`, and what arithmetic.cl has.
inline Source arithmetic_source(tenon_dtype dtype) {
  Source source = wide_source();
  source.dtype("T", dtype).dtype("SUM", sum_dtype(dtype)).define("IS_FLOAT", sdk::is_float(dtype));
  source.define("IS_BOOL", dtype == TENON_BOOL).file("kernels/arithmetic.cl");
  return source;
}

}  // namespace tenon::gpu
