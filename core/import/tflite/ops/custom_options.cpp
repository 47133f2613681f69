// Turns a FlexBuffer map into attributes.
#include "core/import/tflite/ops/custom_options.hpp"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cstring>

#include "core/limits/limits.hpp"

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

/// Entries can share a key, a list or a string.
void check_copied_size(const Entries& entries, size_t& bytes) {
  for (const flexbuffers::Reference& value : entries) {
    for (const flexbuffers::Reference& entry : as_list(value)) {
      bytes += sizeof(std::string);
      if (entry.IsKey()) bytes += std::strlen(entry.AsKey());
      if (entry.IsString() || entry.IsBlob()) bytes += entry.AsBlob().size();
      check_memory(bytes);
    }
  }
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
  // The copy is aligned, and ends with a NUL: the verifier passes a key that has none.
  const std::string copy(reinterpret_cast<const char*>(options.data()), options.size());
  const auto* bytes = reinterpret_cast<const uint8_t*>(copy.c_str());
  std::vector<uint8_t> visited;
  if (options.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flexbuffers::VerifyBuffer(bytes, options.size(), &visited) ||
      !flexbuffers::GetRoot(bytes, options.size()).IsMap()) {
    return {{"options", Tensor::copy_of(TENON_UINT8, {std::ssize(options)}, bytes)}};
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes, options.size()).AsMap();
  const Entries keys = entries_of(map.Keys());
  const Entries values = entries_of(map.Values());
  size_t copied = 0;
  for (const Entries* entries : {&keys, &values}) check_copied_size(*entries, copied);
  Attributes attributes;
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    attributes.set(as_attribute(keys[i].AsKey(), values[i]));
  }
  return attributes;
}

}  // namespace tenon::core::tflite
