// A verified .tflite file, whose indices and offsets are checked as they are followed.
#pragma once

// FlexBuffers can parse numbers from strings, and by default needs a library for that.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <tflite_generated.h>

#include <span>

#include "core/error.hpp"
#include "core/graph/memory.hpp"
#include "core/graph/tensor.hpp"

namespace tenon::core::tflite {

using Bytes = std::span<const std::byte>;

/// A list that the file leaves out is empty.
template <class Item>
auto items(const flatbuffers::Vector<Item>* list) {
  std::vector<typename flatbuffers::Vector<Item>::return_type> all;
  if (list != nullptr) all.assign(list->begin(), list->end());
  return all;
}

template <class Number>
Dims numbers(const flatbuffers::Vector<Number>* list) {
  return list == nullptr ? Dims() : Dims(list->begin(), list->end());
}

inline std::string_view text(const flatbuffers::String* field) {
  return field == nullptr ? std::string_view() : std::string_view(field->c_str(), field->size());
}

/// `kind` names the tables of the list in the message: "tensor".
template <class Table>
const Table& table_at(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, int64_t index,
                      std::string_view kind) {
  const int64_t count = list == nullptr ? 0 : list->size();
  if (index < 0 || index >= count) invalid("it refers to {} {} but has {}", kind, index, count);
  return *list->Get(static_cast<flatbuffers::uoffset_t>(index));
}

/// A table that the file leaves out has the default of every field.
template <class Table>
const Table& or_defaults(const Table* table) {
  // A directory with no entries, and then the table, which is only the distance back to that.
  alignas(4) static constexpr std::array<uint8_t, 8> empty = {4, 0, 4, 0, 4, 0, 0, 0};
  return table != nullptr ? *table : *reinterpret_cast<const Table*>(empty.data() + 4);
}

/// What an operator does.
struct Kind {
  std::string name;  // "CONV_2D", or that of a custom op
  bool is_custom = false;
};

class File {
 public:
  /// `mapping` keeps the bytes alive, or is null if they last only while the model is read.
  File(Bytes bytes, std::shared_ptr<const void> mapping);

  const schema::Model& model() const { return *schema::GetModel(bytes_.data()); }
  const schema::Subgraph& subgraph(int64_t index) const;
  Kind kind(const schema::Operator& op) const;
  /// Empty for a builtin.
  std::string_view custom_name(const schema::Operator& op) const;

  Bytes buffer(uint32_t index) const;
  Bytes custom_options(const schema::Operator& op) const;
  /// Refers to the mapping if there is one, and else copies. Throws if the bytes are too few.
  TensorPtr tensor(DType dtype, Dims dims, Bytes elements) const;

 private:
  Bytes inside_or_after(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                        uint64_t size) const;

  Bytes bytes_;
  std::shared_ptr<const void> mapping_;
  Memory aligned_copy_;
};

}  // namespace tenon::core::tflite
