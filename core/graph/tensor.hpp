// A tensor whose elements the core holds: a weight, an attribute, or a result of shape arithmetic.
#pragma once

#include <tenon/sdk/dtype.hpp>

#include <memory>

#include "core/graph/dim.hpp"

namespace tenon::core {

using DType = tenon_dtype;
using Format = tenon_format;
using sdk::dtype_name;

/// No dimension is negative, and the size is not absurd.
bool is_possible_shape(std::span<const int64_t> dims);

/// The bytes of a dense tensor. Throws unless its shape is possible.
size_t checked_byte_size(DType dtype, std::span<const int64_t> dims,
                         Format format = TENON_FORMAT_PLAIN);

/// "plain", "channels-last", "blocked16"
std::string format_name(Format format);

class Tensor;
using TensorPtr = std::shared_ptr<const Tensor>;

/// Plain and dense. It is read-only once it is shared.
class Tensor {
 public:
  /// With elements that are not initialised.
  static std::shared_ptr<Tensor> allocate(DType dtype, Dims dims);
  static TensorPtr copy_of(DType dtype, Dims dims, const void* elements);
  /// These convert each number to `dtype`. A single number fills the whole shape.
  static TensorPtr of_integers(DType dtype, Dims dims, std::span<const int64_t> numbers);
  static TensorPtr of_reals(DType dtype, Dims dims, std::span<const double> numbers);
  /// Elements at any alignment inside a read-only file mapping, which `mapping` keeps alive.
  static TensorPtr mapped(DType dtype, Dims dims, const std::byte* elements,
                          std::shared_ptr<const void> mapping);
  /// The same elements under another shape of the same count.
  static TensorPtr reshaped(const TensorPtr& tensor, Dims dims);
  /// The same bytes as other elements, which must fill as many.
  static TensorPtr reinterpreted(const TensorPtr& tensor, DType dtype, Dims dims);
  /// The tensor itself if its elements are aligned to their size, else a copy.
  static TensorPtr aligned(const TensorPtr& tensor);

  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  size_t count() const;
  size_t byte_size() const { return sdk::byte_size(dtype_, count()); }
  const std::byte* data() const { return data_; }
  std::byte* data() { return const_cast<std::byte*>(data_); }

  /// One element, converted.
  int64_t integer(size_t index) const;
  double real(size_t index) const;

  /// For kernels: valid while this lives, and only for an aligned tensor.
  tenon_tensor view() const;

  /// Lets the system take back mapped pages; they are read again if they are needed.
  void release_pages() const;

  /// The same dtype, shape and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = TENON_DTYPE_ANY;
  Dims dims_;
  const std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  bool is_mapped_ = false;
};

}  // namespace tenon::core
