// Turns a FlexBuffer map into attributes.
#include "core/import/tflite/ops/custom_options.hpp"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>

namespace tenon::core::tflite {
namespace {

using Entries = std::vector<flexbuffers::Reference>;

template <class List>
Entries entries_of(List list) {
  Entries entries;
  for (size_t i = 0; i < list.size(); ++i) entries.push_back(list[i]);
  return entries;
}

/// A single value is a list of one.
Entries as_list(const flexbuffers::Reference& value) {
  if (value.IsUntypedVector()) return entries_of(value.AsVector());
  if (value.IsTypedVector()) return entries_of(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return entries_of(value.AsFixedTypedVector());
  return {value};
}

Attribute as_attribute(const std::string& name, const flexbuffers::Reference& value) {
  if (value.IsBlob()) {
    const flexbuffers::Blob blob = value.AsBlob();
    return {name, Tensor::copy_of(TENON_UINT8, {std::ssize(blob)}, blob.data())};
  }
  Dims integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  const Entries entries = as_list(value);
  for (const flexbuffers::Reference& entry : entries) {
    if (entry.IsIntOrUint() || entry.IsBool()) integers.push_back(entry.AsInt64());
    if (entry.IsNumeric()) reals.push_back(entry.AsDouble());
    if (entry.IsString() || entry.IsKey()) texts.push_back(entry.AsString().str());
  }
  if (integers.size() == entries.size()) return {name, std::move(integers)};
  if (reals.size() == entries.size()) return {name, std::move(reals)};
  if (texts.size() == entries.size()) return {name, std::move(texts)};
  unsupported(R"(the option "{}" is no list of numbers or of strings)", name);
}

}  // namespace

Attributes custom_attributes(Bytes options) {
  if (options.empty()) return {};
  // The copy is aligned.
  const TensorPtr copy = Tensor::copy_of(TENON_UINT8, {std::ssize(options)}, options.data());
  const auto* bytes = reinterpret_cast<const uint8_t*>(copy->data());
  std::vector<uint8_t> visited;
  if (options.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(bytes, options.size(), &visited) ||
      !flexbuffers::GetRoot(bytes, options.size()).IsMap()) {
    return {{"options", copy}};
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes, options.size()).AsMap();
  const Entries keys = entries_of(map.Keys());
  const Entries values = entries_of(map.Values());
  Attributes attributes;
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    attributes.set(as_attribute(keys[i].AsKey(), values[i]));
  }
  return attributes;
}

}  // namespace tenon::core::tflite
