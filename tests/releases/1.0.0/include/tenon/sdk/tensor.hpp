// A view of a tensor that the host lends to a kernel, and arithmetic on shapes.
#pragma once

#include <tenon/plugin.h>
#include <tenon/sdk/dtype.hpp>

#include <array>
#include <cstddef>
#include <span>

namespace tenon::sdk {

using Dims = std::span<const int64_t>;

/// One number for each axis of a tensor; entries past its rank are unused.
using PerAxis = std::array<int64_t, TENON_MAX_RANK>;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr int64_t product(Dims dims) {
  int64_t result = 1;
  for (const int64_t dim : dims) result *= dim;
  return result;
}

constexpr PerAxis dense_strides(Dims dims) {
  PerAxis strides{};
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= dims[axis];
  }
  return strides;
}

/// The elements that a dense tensor fills in memory, padding lanes included.
constexpr int64_t stored_count(Dims dims, tenon_format format) {
  const int64_t lanes = TENON_FORMAT_LANES(format);
  if (lanes == 0) return product(dims);
  return dims[0] * round_up(dims[1], lanes) * product(dims.subspan(2));
}

/// A shape seen as [outer, size, inner] around one axis, which counts from the end if negative.
struct AroundAxis {
  AroundAxis(Dims dims, int64_t axis) {
    const auto index = static_cast<size_t>(axis < 0 ? axis + std::ssize(dims) : axis);
    outer = product(dims.first(index));
    size = dims[index];
    inner = product(dims.subspan(index + 1));
  }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

class Tensor {
 public:
  explicit Tensor(const tenon_tensor& raw) : raw_(&raw) {}

  const tenon_tensor& abi() const { return *raw_; }
  tenon_dtype dtype() const { return raw_->dtype; }
  tenon_format format() const { return raw_->format; }
  size_t rank() const { return static_cast<size_t>(raw_->rank); }
  Dims dims() const { return {raw_->dims, rank()}; }
  /// A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return raw_->dims[axis < 0 ? axis + raw_->rank : axis]; }
  int64_t count() const { return product(dims()); }
  bool is_dense() const { return raw_->strides == nullptr; }

  /// In elements; for a plain tensor.
  PerAxis strides() const {
    if (is_dense()) return dense_strides(dims());
    PerAxis result{};
    for (size_t axis = 0; axis < rank(); ++axis) result[axis] = raw_->strides[axis];
    return result;
  }

  /// On a device: the handle of its memory, and the bytes from there to its first element.
  void* memory() const { return raw_->memory; }
  size_t offset() const { return raw_->offset; }

  /// The first element in host memory, whatever its type.
  std::byte* bytes() const { return static_cast<std::byte*>(raw_->memory) + raw_->offset; }

  template <class T>
  T* data() const {
    constexpr tenon_dtype wanted = dtype_of<std::remove_const_t<T>>;
    if (dtype() != wanted) {
      fail(TENON_ERROR_UNSUPPORTED, "the kernel takes ", dtype_name(wanted),
           " where the model has ", dtype_name(dtype()));
    }
    return reinterpret_cast<T*>(bytes());
  }

  /// Every stored element of a dense tensor.
  template <class T>
  std::span<T> elements() const {
    return {data<T>(), static_cast<size_t>(stored_count(dims(), format()))};
  }

  /// One element of any dtype, converted. For parameters; too slow for data.
  template <class T>
  T read(size_t index) const {
    return visit_dtype(dtype(), [&]<class Stored>(Stored) {
      return static_cast<T>(static_cast<Arithmetic<Stored>>(data<Stored>()[index]));
    });
  }

 private:
  const tenon_tensor* raw_;
};

}  // namespace tenon::sdk
