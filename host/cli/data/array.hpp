// A row-major tensor that owns its elements.
#pragma once

#include <tenon/tenon.hpp>

#include <string>
#include <vector>

namespace tenon::cli {

/// Holds every value of every dtype exactly, 64-bit integers included.
using Number = long double;

/// Fails if a dimension is negative or the size overflows.
size_t checked_byte_size(tenon_dtype dtype, Dims dims);

class Array {
 public:
  /// All zeros.
  Array(tenon_dtype dtype, Dims dims);
  /// A copy of a tensor of any format.
  explicit Array(const tenon_tensor& tensor);

  tenon_dtype dtype() const { return dtype_; }
  Dims dims() const { return dims_; }
  size_t count() const { return bytes_.empty() ? 0 : static_cast<size_t>(sdk::product(dims_)); }
  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  Number get(size_t index) const;
  /// For an integer dtype, rounds and saturates.
  void set(size_t index, Number value);

  /// The same dtype, shape and bits.
  bool operator==(const Array& other) const;

  Array converted(tenon_dtype dtype) const;
  /// "float32 1x10"
  std::string type_text() const;
  std::string element_text(size_t index) const;

 private:
  tenon_dtype dtype_;
  std::vector<int64_t> dims_;
  std::vector<std::byte> bytes_;
};

/// Copies of the latest run's outputs.
std::vector<Array> read_outputs(Session& session);

}  // namespace tenon::cli
