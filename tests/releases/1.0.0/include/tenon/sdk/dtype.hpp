// Element types: their sizes and names, and the C++ type of each.
#pragma once

#include <tenon/plugin.h>
#include <tenon/sdk/error.hpp>
#include <tenon/sdk/half.hpp>

#include <array>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tenon::sdk {

struct DTypeInfo {
  tenon_dtype dtype;
  std::string_view name;
  size_t bits;
  bool is_float;
};

inline constexpr std::array<DTypeInfo, 13> dtypes = {{
    {TENON_FLOAT32, "float32", 32, true},
    {TENON_INT64, "int64", 64, false},
    {TENON_BOOL, "bool", 8, false},
    {TENON_INT32, "int32", 32, false},
    {TENON_FLOAT16, "float16", 16, true},
    {TENON_BFLOAT16, "bfloat16", 16, true},
    {TENON_FLOAT64, "float64", 64, true},
    {TENON_INT8, "int8", 8, false},
    {TENON_INT16, "int16", 16, false},
    {TENON_UINT8, "uint8", 8, false},
    {TENON_UINT16, "uint16", 16, false},
    {TENON_UINT32, "uint32", 32, false},
    {TENON_UINT64, "uint64", 64, false},
}};

/// These are only stored and converted, and have no C++ type.
inline constexpr std::array<DTypeInfo, 10> narrow_dtypes = {{
    {TENON_INT4, "int4", 4, false},
    {TENON_UINT4, "uint4", 4, false},
    {TENON_INT2, "int2", 2, false},
    {TENON_UINT2, "uint2", 2, false},
    {TENON_FLOAT8_E4M3FN, "float8e4m3fn", 8, true},
    {TENON_FLOAT8_E4M3FNUZ, "float8e4m3fnuz", 8, true},
    {TENON_FLOAT8_E5M2, "float8e5m2", 8, true},
    {TENON_FLOAT8_E5M2FNUZ, "float8e5m2fnuz", 8, true},
    {TENON_FLOAT8_E8M0, "float8e8m0", 8, true},
    {TENON_FLOAT4_E2M1, "float4e2m1", 4, true},
}};

constexpr bool is_narrow(tenon_dtype dtype) {
  return dtype >= TENON_FLOAT8_E4M3FN && dtype <= TENON_INT2;
}

/// For a number that is no dtype, the size is 0 bits.
constexpr DTypeInfo dtype_info(tenon_dtype dtype) {
  for (const DTypeInfo& info : dtypes) {
    if (info.dtype == dtype) return info;
  }
  for (const DTypeInfo& info : narrow_dtypes) {
    if (info.dtype == dtype) return info;
  }
  return {dtype, dtype == TENON_DTYPE_ANY ? "any" : "unknown", 0, false};
}

constexpr std::string_view dtype_name(tenon_dtype dtype) {
  return dtype_info(dtype).name;
}

constexpr bool is_float(tenon_dtype dtype) {
  return dtype_info(dtype).is_float;
}

constexpr bool is_integer(tenon_dtype dtype) {
  return !is_float(dtype) && dtype != TENON_BOOL;
}

/// The bytes that `count` elements fill.
constexpr size_t byte_size(tenon_dtype dtype, size_t count = 1) {
  return (count * dtype_info(dtype).bits + 7) / 8;
}

template <class T>
inline constexpr tenon_dtype dtype_of = TENON_DTYPE_ANY;
// clang-format off
template <> inline constexpr tenon_dtype dtype_of<float> = TENON_FLOAT32;
template <> inline constexpr tenon_dtype dtype_of<double> = TENON_FLOAT64;
template <> inline constexpr tenon_dtype dtype_of<Float16> = TENON_FLOAT16;
template <> inline constexpr tenon_dtype dtype_of<BFloat16> = TENON_BFLOAT16;
template <> inline constexpr tenon_dtype dtype_of<bool> = TENON_BOOL;
template <> inline constexpr tenon_dtype dtype_of<int8_t> = TENON_INT8;
template <> inline constexpr tenon_dtype dtype_of<int16_t> = TENON_INT16;
template <> inline constexpr tenon_dtype dtype_of<int32_t> = TENON_INT32;
template <> inline constexpr tenon_dtype dtype_of<int64_t> = TENON_INT64;
template <> inline constexpr tenon_dtype dtype_of<uint8_t> = TENON_UINT8;
template <> inline constexpr tenon_dtype dtype_of<uint16_t> = TENON_UINT16;
template <> inline constexpr tenon_dtype dtype_of<uint32_t> = TENON_UINT32;
template <> inline constexpr tenon_dtype dtype_of<uint64_t> = TENON_UINT64;
// clang-format on

/// The type in which elements of type T are computed: float for the 16-bit floats, else T.
template <class T>
using Arithmetic = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

/// Calls `visitor(T{})` with the C++ type of `dtype`.
template <class Visitor>
decltype(auto) visit_dtype(tenon_dtype dtype, Visitor&& visitor) {
  // clang-format off
  switch (dtype) {
    case TENON_FLOAT32: return visitor(float{});
    case TENON_FLOAT64: return visitor(double{});
    case TENON_FLOAT16: return visitor(Float16{});
    case TENON_BFLOAT16: return visitor(BFloat16{});
    case TENON_BOOL: return visitor(bool{});
    case TENON_INT8: return visitor(int8_t{});
    case TENON_INT16: return visitor(int16_t{});
    case TENON_INT32: return visitor(int32_t{});
    case TENON_INT64: return visitor(int64_t{});
    case TENON_UINT8: return visitor(uint8_t{});
    case TENON_UINT16: return visitor(uint16_t{});
    case TENON_UINT32: return visitor(uint32_t{});
    case TENON_UINT64: return visitor(uint64_t{});
    default: fail(TENON_ERROR_UNSUPPORTED, "dtype ", dtype, " is unknown");
  }
  // clang-format on
}

}  // namespace tenon::sdk
