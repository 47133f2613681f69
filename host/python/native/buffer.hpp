// A tensor's elements and whatever owns them, on their way in or out through DLPack.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <utility>
#include <vector>

namespace tenon::python {

namespace nb = nanobind;

inline constexpr nb::dlpack::device host{nb::device::cpu::value, 0};

inline nb::dlpack::dtype to_dlpack(tenon_dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;
  if (sdk::is_float(dtype)) code = dtype == TENON_BFLOAT16 ? Code::Bfloat : Code::Float;
  if (dtype == TENON_BOOL) code = Code::Bool;
  if (dtype == TENON_INT8 || dtype == TENON_INT16 || dtype == TENON_INT32 || dtype == TENON_INT64) {
    code = Code::Int;
  }
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(tenon_dtype_bits(dtype)), 1};
}

/// TENON_DTYPE_ANY for one that Tenon lacks.
inline tenon_dtype from_dlpack(nb::dlpack::dtype dtype) {
  for (tenon_dtype each = TENON_FLOAT32; each <= TENON_BFLOAT16; ++each) {
    if (tenon_dtype_bits(each) != 0 && to_dlpack(each) == dtype) return each;
  }
  return TENON_DTYPE_ANY;
}

class Buffer {
 public:
  using Array = nb::ndarray<nb::ro>;

  /// Another library's array, whose elements are read as `dtype` unless that is TENON_DTYPE_ANY.
  Buffer(Array array, tenon_dtype dtype)
      : array_(std::move(array)),
        tensor_{.struct_size = sizeof tensor_,
                .memory = const_cast<void*>(array_.data()),
                .dtype = dtype == TENON_DTYPE_ANY ? from_dlpack(array_.dtype()) : dtype,
                .format = TENON_FORMAT_PLAIN,
                .rank = static_cast<int32_t>(array_.ndim()),
                .dims = array_.shape_ptr(),
                .strides = is_row_major(array_) ? nullptr : array_.stride_ptr()},
        device_(device_of(array_)) {}

  /// A tensor that the library has handed over. `keep` is what its memory depends on.
  Buffer(tenon_tensor* owned, nb::dlpack::device device, nb::object keep)
      : keep_(std::move(keep)),
        owned_(owned, tenon_tensor_destroy),
        tensor_(*owned),
        device_(device) {}

  /// A view of memory that `keep` owns, or, with None, that lasts as long as a callback.
  Buffer(const tenon_tensor& tensor, nb::dlpack::device device, nb::object keep)
      : keep_(std::move(keep)),
        dims_(tensor.dims, tensor.dims + tensor.rank),
        tensor_(tensor),
        device_(device) {
    tensor_.dims = dims_.data();
  }

  const tenon_tensor& tensor() const { return tensor_; }
  nb::dlpack::device device() const { return device_; }
  bool is_on_host() const { return device_.device_type == nb::device::cpu::value; }
  char* address() const { return static_cast<char*>(tensor_.memory) + tensor_.offset; }

  size_t size_bytes() const {
    return sdk::byte_size(tensor_.dtype, static_cast<size_t>(sdk::Tensor(tensor_).count()));
  }

  /// Row-major and aligned, as a session needs it.
  bool is_dense() const {
    const size_t alignment = std::max<size_t>(sdk::byte_size(tensor_.dtype), 1);
    const uintptr_t start = reinterpret_cast<uintptr_t>(tensor_.memory) + tensor_.offset;
    return tensor_.strides == nullptr && start % alignment == 0;
  }

  /// An array of `Framework` over the same elements, which keeps `self` alive.
  template <class Framework>
  static nb::object share(nb::pointer_and_handle<Buffer> self, tenon_dtype dtype) {
    const Buffer& buffer = *self.p;
    const sdk::Dims dims = sdk::Tensor(buffer.tensor_).dims();
    const std::vector<size_t> shape(dims.begin(), dims.end());
    return nb::ndarray<Framework>(buffer.address(), shape.size(), shape.data(), self.h, nullptr,
                                  to_dlpack(dtype), buffer.device_.device_type,
                                  buffer.device_.device_id)
        .cast(nb::rv_policy::reference);
  }

 private:
  /// Memory that CUDA has pinned is the host's like any other.
  static nb::dlpack::device device_of(const Array& array) {
    const int type = array.device_type();
    if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return host;
    return {type, array.device_id()};
  }

  static bool is_row_major(const Array& array) {
    if (array.size() == 0) return true;
    int64_t dense = 1;
    for (size_t axis = array.ndim(); axis-- > 0;) {
      if (array.shape(axis) != 1 && array.stride(axis) != dense) return false;
      dense *= static_cast<int64_t>(array.shape(axis));
    }
    return true;
  }

  nb::object keep_;
  Array array_;
  Handle<tenon_tensor> owned_{nullptr, tenon_tensor_destroy};
  std::vector<int64_t> dims_;
  tenon_tensor tensor_;
  nb::dlpack::device device_;
};

}  // namespace tenon::python
