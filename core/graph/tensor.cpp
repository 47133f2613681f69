// Makes and reads the tensors that the core holds.
#include "core/graph/tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <tenon/sdk/narrow.hpp>
#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/error.hpp"
#include "core/graph/memory.hpp"
#include "core/graph/own_format.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core {
namespace {

template <class Number>
TensorPtr convert(DType dtype, Dims dims, std::span<const Number> numbers) {
  const auto tensor = Tensor::allocate(dtype, std::move(dims));
  const size_t count = tensor->count();
  if (numbers.size() != 1 && numbers.size() != count) {
    invalid("a tensor of {} elements is given {} values", count, numbers.size());
  }
  if (sdk::is_narrow(dtype)) {
    std::fill_n(tensor->data(), tensor->byte_size(), std::byte{0});
    for (size_t i = 0; i < count; ++i) {
      const auto number = static_cast<double>(numbers[numbers.size() == 1 ? 0 : i]);
      sdk::store_narrow(tensor->data(), dtype, i, number);
    }
    return tensor;
  }
  sdk::visit_dtype(dtype, [&]<class T>(T) {
    auto* elements = reinterpret_cast<T*>(tensor->data());
    for (size_t i = 0; i < count; ++i) {
      elements[i] = T(static_cast<sdk::Arithmetic<T>>(numbers[numbers.size() == 1 ? 0 : i]));
    }
  });
  return tensor;
}

template <class Number>
Number read(const Tensor& tensor, size_t index) {
  if (index >= tensor.count()) {
    invalid("element {} is needed of a tensor that has {}", index, tensor.count());
  }
  if (sdk::is_narrow(tensor.dtype())) {
    return static_cast<Number>(sdk::load_narrow(tensor.data(), tensor.dtype(), index));
  }
  return sdk::visit_dtype(tensor.dtype(), [&]<class T>(T element) {
    std::memcpy(&element, tensor.data() + index * sizeof(T), sizeof(T));
    return static_cast<Number>(static_cast<sdk::Arithmetic<T>>(element));
  });
}

}  // namespace

bool is_possible_shape(std::span<const int64_t> dims) {
  // Empty axes count as 1 here, so that no product of any of the dimensions can overflow.
  constexpr int64_t most_elements = int64_t{1} << 48;
  int64_t extent = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(extent, std::max<int64_t>(dim, 1), &extent)) return false;
  }
  return extent <= most_elements;
}

size_t checked_byte_size(DType dtype, std::span<const int64_t> dims, Format format) {
  check_rank(dims.size());
  if (!is_possible_shape(dims)) {
    invalid(
        "the shape {} {}", to_string(to_shape(dims)),
        std::ranges::min(dims) < 0 ? "has a negative dimension" : "is too large for any memory");
  }
  if (const OwnFormat* own = OwnFormat::find(format)) return own->byte_size(dtype, dims);
  return sdk::byte_size(dtype, static_cast<size_t>(sdk::stored_count(dims, format)));
}

std::string format_name(Format format) {
  if (format == TENON_FORMAT_PLAIN) return "plain";
  if (format == TENON_FORMAT_CHANNELS_LAST) return "channels-last";
  if (format == TENON_FORMAT_ANY) return "any";
  if (const OwnFormat* own = OwnFormat::find(format)) return own->name();
  const int lanes = TENON_FORMAT_LANES(format);
  return lanes != 0 ? fmt::format("blocked{}", lanes) : fmt::format("format{}", format);
}

std::shared_ptr<Tensor> Tensor::allocate(DType dtype, Dims dims) {
  auto memory = std::make_shared<Memory>(checked_byte_size(dtype, dims));
  auto tensor = std::make_shared<Tensor>();
  tensor->dtype_ = dtype;
  tensor->dims_ = std::move(dims);
  tensor->data_ = memory->data();
  tensor->owner_ = std::move(memory);
  return tensor;
}

TensorPtr Tensor::copy_of(DType dtype, Dims dims, const void* elements) {
  const auto tensor = allocate(dtype, std::move(dims));
  if (tensor->count() != 0) std::memcpy(tensor->data(), elements, tensor->byte_size());
  return tensor;
}

TensorPtr Tensor::of_integers(DType dtype, Dims dims, std::span<const int64_t> numbers) {
  return convert(dtype, std::move(dims), numbers);
}

TensorPtr Tensor::of_reals(DType dtype, Dims dims, std::span<const double> numbers) {
  return convert(dtype, std::move(dims), numbers);
}

TensorPtr Tensor::mapped(DType dtype, Dims dims, const std::byte* elements,
                         std::shared_ptr<const void> mapping) {
  checked_byte_size(dtype, dims);
  auto tensor = std::make_shared<Tensor>();
  tensor->dtype_ = dtype;
  tensor->dims_ = std::move(dims);
  tensor->data_ = elements;
  tensor->owner_ = std::move(mapping);
  tensor->is_mapped_ = true;
  return tensor;
}

TensorPtr Tensor::reshaped(const TensorPtr& tensor, Dims dims) {
  auto result = std::make_shared<Tensor>(*tensor);
  result->dims_ = std::move(dims);
  return result;
}

TensorPtr Tensor::reinterpreted(const TensorPtr& tensor, DType dtype, Dims dims) {
  if (checked_byte_size(dtype, dims) != tensor->byte_size()) {
    invalid("{} bytes are no {} of the shape {}", tensor->byte_size(), dtype_name(dtype),
            to_string(to_shape(dims)));
  }
  auto result = std::make_shared<Tensor>(*tensor);
  result->dtype_ = dtype;
  result->dims_ = std::move(dims);
  return result;
}

TensorPtr Tensor::aligned(const TensorPtr& tensor) {
  if (reinterpret_cast<uintptr_t>(tensor->data()) % sdk::byte_size(tensor->dtype()) == 0) {
    return tensor;
  }
  TensorPtr copy = copy_of(tensor->dtype(), tensor->dims(), tensor->data());
  tensor->release_pages();
  return copy;
}

size_t Tensor::count() const {
  return static_cast<size_t>(sdk::product(dims_));
}

int64_t Tensor::integer(size_t index) const {
  if (sdk::is_float(dtype_) && !(std::abs(real(index)) < 0x1p63)) {
    invalid("{} is used as an integer", real(index));
  }
  return read<int64_t>(*this, index);
}

double Tensor::real(size_t index) const {
  return read<double>(*this, index);
}

tenon_tensor Tensor::view() const {
  return {.struct_size = sizeof(tenon_tensor),
          .memory = const_cast<std::byte*>(data_),
          .dtype = dtype_,
          .format = TENON_FORMAT_PLAIN,
          .rank = static_cast<int32_t>(dims_.size()),
          .dims = dims_.data()};
}

void Tensor::release_pages() const {
  if (!is_mapped_) return;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t skipped = (page - reinterpret_cast<uintptr_t>(data_) % page) % page;
  if (byte_size() < skipped + page) return;
  madvise(const_cast<std::byte*>(data_) + skipped, (byte_size() - skipped) / page * page,
          MADV_DONTNEED);
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && dims_ == other.dims_ &&
         (data_ == other.data_ || count() == 0 ||
          std::memcmp(data_, other.data_, byte_size()) == 0);
}

}  // namespace tenon::core
