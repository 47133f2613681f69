// Access to a tensor of any dtype through double, int64 or uint64, so that a kernel is written and
// compiled for three types and not thirteen.
#pragma once

#include <tenon/sdk/tensor.hpp>

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace tenon::reference {

template <class Wide>
class Reader {
 public:
  explicit Reader(const sdk::Tensor& tensor);

  Wide operator[](int64_t index) const { return load_(data_, index); }

 private:
  const void* data_;
  Wide (*load_)(const void* data, int64_t index);
};

/// Stores as the CAST opcode does: floats round, integers wrap.
template <class Wide>
class Writer {
 public:
  explicit Writer(const sdk::Tensor& tensor);

  void set(int64_t index, Wide value) const { store_(data_, index, value); }

 private:
  void* data_;
  void (*store_)(void* data, int64_t index, Wide value);
};

/// Calls `visitor(Wide{})` with a type that holds every value of `dtype`.
template <class Visitor>
void visit_wide(tenon_dtype dtype, const Visitor& visitor) {
  if (sdk::is_float(dtype)) return visitor(double{});
  if (dtype == TENON_UINT64) return visitor(uint64_t{});
  visitor(int64_t{});
}

/// Calls `visitor(Sum{})` with the type for sums and products of `dtype`. Those of integers wrap,
/// and so have the same bits whether they are signed or not.
template <class Visitor>
void visit_sum_type(tenon_dtype dtype, const Visitor& visitor) {
  if (sdk::is_float(dtype)) return visitor(double{});
  visitor(uint64_t{});
}

template <class Wide>
Wide wrapping_add(Wide x, Wide y) {
  using Sum = std::conditional_t<std::is_integral_v<Wide>, uint64_t, double>;
  return static_cast<Wide>(static_cast<Sum>(x) + static_cast<Sum>(y));
}

template <class Wide>
Wide wrapping_multiply(Wide x, Wide y) {
  using Sum = std::conditional_t<std::is_integral_v<Wide>, uint64_t, double>;
  return static_cast<Wide>(static_cast<Sum>(x) * static_cast<Sum>(y));
}

/// Whether `x` displaces `best` as the maximum, or else the minimum. NaN displaces every number.
template <class Wide>
bool beats(Wide x, Wide best, bool is_max) {
  if (std::isnan(x)) return !std::isnan(best);
  return is_max ? x > best : x < best;
}

/// The lowest value of a dtype if `is_max`, else the highest: the extreme of no values.
template <class Wide>
Wide extreme_of_nothing(tenon_dtype dtype, bool is_max);

}  // namespace tenon::reference
