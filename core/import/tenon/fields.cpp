// Checks dtypes, dimensions and the places of tensors.
#include "core/import/tenon/fields.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/import/tenon/header.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core {
namespace {

constexpr bool is_stored_as(Container container, stored::Container number) {
  return static_cast<int>(container) == number;
}

static_assert(is_stored_as(Container::tensor, stored::Container_tensor) &&
              is_stored_as(Container::sequence, stored::Container_sequence) &&
              is_stored_as(Container::optional_tensor, stored::Container_optional_tensor) &&
              is_stored_as(Container::optional_sequence, stored::Container_optional_sequence));

DType known_dtype(int32_t number) {
  if (sdk::byte_size(number) == 0) unsupported("the type number {} is not known", number);
  return number;
}

}  // namespace

void FieldReader::spend(size_t bytes) {
  if (bytes > bytes_left_) invalid("the file is damaged: its tables share their fields");
  bytes_left_ -= bytes;
}

std::string FieldReader::text(const flatbuffers::String* field) {
  spend(field->size());
  return field->str();
}

std::vector<std::string> FieldReader::texts(const Texts* field) {
  spend(field->size());
  std::vector<std::string> result;
  for (const flatbuffers::String* each : *field) result.push_back(text(each));
  return result;
}

Dims FieldReader::dims(const flatbuffers::Vector<int64_t>* field) {
  check_rank(field->size());
  return list(field);
}

TensorPtr FieldReader::tensor(const stored::Tensor& field) {
  const DType dtype = known_dtype(field.dtype());
  Dims shape = dims(field.dims());
  const auto bytes = locate(file_, field.offset(), checked_byte_size(dtype, shape));
  const auto is_truth = [](std::byte element) { return element <= std::byte{1}; };
  if (dtype == TENON_BOOL && !std::all_of(bytes.begin(), bytes.end(), is_truth)) {
    invalid("the file is damaged: a bool is neither 0 nor 1");
  }
  if (!mapping_) return Tensor::copy_of(dtype, std::move(shape), bytes.data());
  return Tensor::mapped(dtype, std::move(shape), bytes.data(), mapping_);
}

Facts FieldReader::facts(const stored::Type& field) {
  Facts result{.dtype = known_dtype(field.dtype()),
               .container = static_cast<Container>(field.container()),
               .ranked = field.dims() != nullptr,
               .item_ranks = field.item_ranks()};
  if (field.container() > stored::Container_MAX) invalid("its kind of container is not known");
  if (!result.ranked) return result;
  if (result.container != Container::tensor) invalid("it has a shape but is no tensor");
  for (const int64_t dim : dims(field.dims())) {
    result.shape.push_back(dim == TENON_UNKNOWN ? Dim::unknown() : Dim(dim));
  }
  checked_byte_size(result.dtype, least_dims(result.shape));
  return result;
}

Attribute FieldReader::attribute(const stored::Attribute& field) {
  const std::string name = text(field.name());
  const std::array<const void*, 4> kinds = {field.integers(), field.reals(), field.strings(),
                                            field.tensor()};
  if (std::count(kinds.begin(), kinds.end(), nullptr) + 1 != std::ssize(kinds)) {
    invalid("attribute \"{}\" must have one kind of value", name);
  }
  if (field.integers() != nullptr) return {name, list(field.integers())};
  if (field.reals() != nullptr) return {name, list(field.reals())};
  if (field.strings() != nullptr) return {name, texts(field.strings())};
  return {name, tensor(*field.tensor())};
}

Expression FieldReader::expression(const flatbuffers::Vector<const stored::Instruction*>* field) {
  Expression result;
  for (const stored::Instruction& each : list(field)) {
    result.push_back({each.opcode(),
                      each.dtype(),
                      {each.first(), each.second(), each.third()},
                      {.integer = each.immediate()}});
  }
  return result;
}

}  // namespace tenon::core
