// Turns the plain fields of a verified graph section into the core's types.
#pragma once

#include <cstring>

#include "core/graph/graph.hpp"
#include "core/system/mapped_file.hpp"
#include "graph_generated.h"

namespace tenon::core {

class FieldReader {
 public:
  using Texts = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

  /// Tensors are copied if `mapping` is null.
  FieldReader(std::span<const std::byte> file, std::shared_ptr<const MappedFile> mapping,
              size_t section_size)
      : file_(file), mapping_(std::move(mapping)), bytes_left_(section_size) {}

  std::string text(const flatbuffers::String* field);
  std::vector<std::string> texts(const Texts* field);

  /// The verifier does not see to the alignment of a vector's elements.
  template <class Field>
  auto list(const flatbuffers::Vector<Field>* field) {
    using Element = std::remove_cv_t<std::remove_pointer_t<Field>>;
    spend(field->size() * sizeof(Element));
    std::vector<Element> elements(field->size());
    if (field->size() != 0) {
      std::memcpy(static_cast<void*>(elements.data()), field->Data(),
                  elements.size() * sizeof(Element));
    }
    return elements;
  }

  TensorPtr tensor(const stored::Tensor& field);
  Facts facts(const stored::Type& field);
  Attribute attribute(const stored::Attribute& field);
  Expression expression(const flatbuffers::Vector<const stored::Instruction*>* field);
  Dims dims(const flatbuffers::Vector<int64_t>* field);

 private:
  /// Tables can share a field, so a small section could otherwise ask for any amount of memory.
  void spend(size_t bytes);

  std::span<const std::byte> file_;
  std::shared_ptr<const MappedFile> mapping_;
  size_t bytes_left_;
};

}  // namespace tenon::core
