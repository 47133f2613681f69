// A row-major tensor that owns its elements.
#include "cli/data/array.hpp"

#include <tenon/sdk/narrow.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "cli/failure.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

template <class T>
T narrow(Number value) {
  if constexpr (std::is_integral_v<T>) {
    const Number lowest = std::numeric_limits<T>::lowest();
    const Number highest = std::numeric_limits<T>::max();
    return std::isnan(value) ? T{} : static_cast<T>(std::clamp(std::rint(value), lowest, highest));
  } else {
    return static_cast<T>(static_cast<sdk::Arithmetic<T>>(value));
  }
}

}  // namespace

size_t checked_byte_size(tenon_dtype dtype, Dims dims) {
  auto size = static_cast<int64_t>(sdk::byte_size(dtype));
  if (size == 0) bad_input("dtype {} is unknown", dtype);
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(size, dim, &size)) {
      bad_input("no tensor can have the shape {}", shape_text(dims));
    }
  }
  const size_t bits = sdk::dtype_info(dtype).bits;
  if (bits >= 8 || size == 0) return static_cast<size_t>(size);
  return (static_cast<size_t>(size) - 1) / (8 / bits) + 1;
}

Array::Array(tenon_dtype dtype, Dims dims)
    : dtype_(dtype), dims_(dims.begin(), dims.end()), bytes_(checked_byte_size(dtype, dims)) {}

Array::Array(const tenon_tensor& tensor) : Array(tensor.dtype, Tensor(tensor).dims()) {
  if (!bytes_.empty()) check(tenon_tensor_read(&tensor, bytes_.data(), bytes_.size()));
}

Number Array::get(size_t index) const {
  if (sdk::is_narrow(dtype_)) return sdk::load_narrow(bytes_.data(), dtype_, index);
  return sdk::visit_dtype(dtype_, [&]<class T>(T element) {
    std::memcpy(&element, &bytes_[index * sizeof element], sizeof element);
    return static_cast<Number>(static_cast<sdk::Arithmetic<T>>(element));
  });
}

void Array::set(size_t index, Number value) {
  if (sdk::is_narrow(dtype_)) {
    if (sdk::is_integer(dtype_)) {
      const auto [least, most] = sdk::integer_range(dtype_);
      value = std::clamp<Number>(value, least, most);
    }
    return sdk::store_narrow(bytes_.data(), dtype_, index, static_cast<double>(value));
  }
  sdk::visit_dtype(dtype_, [&]<class T>(T) {
    const T element = narrow<T>(value);
    std::memcpy(&bytes_[index * sizeof element], &element, sizeof element);
  });
}

bool Array::operator==(const Array& other) const {
  return dtype_ == other.dtype_ && dims_ == other.dims_ &&
         (bytes_.empty() || std::memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0);
}

Array Array::converted(tenon_dtype dtype) const {
  Array result(dtype, dims_);
  for (size_t i = 0, end = count(); i < end; ++i) result.set(i, get(i));
  return result;
}

std::string Array::type_text() const {
  return fmt::format("{} {}", sdk::dtype_name(dtype_), shape_text(dims_));
}

std::string Array::element_text(size_t index) const {
  if (sdk::is_float(dtype_)) return fmt::format("{:.7g}", static_cast<double>(get(index)));
  return fmt::format("{:.0f}", get(index));
}

std::vector<Array> read_outputs(Session& session) {
  std::vector<Array> outputs;
  while (const tenon_tensor* tensor = tenon_session_output(session.get(), outputs.size())) {
    outputs.emplace_back(*tensor);
  }
  return outputs;
}

}  // namespace tenon::cli
