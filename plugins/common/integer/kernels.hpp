// The kernels for bytes that work alike in plain and channels-last format.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::common::integer {

/// Quantised Add, Sub and Mul.
void add_arithmetic(sdk::Backend& backend, tenon_format format);
/// Elementwise from one byte to another.
void add_lookup(sdk::Backend& backend, tenon_format format);
/// The Elementwise that QuantizeLinear becomes. In channels-last format it reads plain pictures.
void add_quantise(sdk::Backend& backend, tenon_format format);
void add_dynamic_quantise(sdk::Backend& backend, tenon_format format);

template <class Kernel>
void add_for_bytes(sdk::Backend& backend, const char* op, tenon_format format) {
  for (const tenon_dtype dtype : {TENON_UINT8, TENON_INT8}) {
    backend.add_kernel<Kernel>(op, dtype, format);
  }
}

}  // namespace tenon::common::integer
