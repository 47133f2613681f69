// Verifies the FlatBuffer, and finds the bytes that lie in it or after it.
#include "core/import/tflite/file.hpp"

#include <algorithm>
#include <cstring>

namespace tenon::core::tflite {

File::File(Bytes bytes, std::shared_ptr<const void> mapping)
    : bytes_(bytes), mapping_(std::move(mapping)) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) != 0) {
    aligned_copy_ = Memory(bytes.size());
    std::memcpy(aligned_copy_.data(), bytes.data(), bytes.size());
    bytes_ = {aligned_copy_.data(), bytes.size()};
  }
  // A larger file keeps its weights after the FlatBuffer.
  const size_t size = std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  constexpr uint32_t most_depth = 16;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes_.data()), size, most_depth,
                                 static_cast<uint32_t>(size));
  if (!schema::VerifyModelBuffer(verifier)) {
    invalid("it is a TFLite file that is damaged or cut short");
  }
  constexpr uint32_t version = 3;
  if (model().version() != version) {
    unsupported("it has version {} of the TFLite format, not {}", model().version(), version);
  }
}

const schema::Subgraph& File::subgraph(int64_t index) const {
  return table_at(model().subgraphs(), index, "subgraph");
}

Kind File::kind(const schema::Operator& op) const {
  const schema::OperatorKind& entry = table_at(model().kinds(), op.kind(), "operator code");
  const int32_t code = std::max<int32_t>(entry.short_code(), entry.code());
  if (code == schema::Builtin_CUSTOM) return {std::string(custom_name(op)), true};
  if (code < 0 || code > schema::Builtin_MAX) return {fmt::format("builtin {}", code)};
  return {schema::EnumNameBuiltin(static_cast<schema::Builtin>(code))};
}

std::string_view File::custom_name(const schema::Operator& op) const {
  return text(table_at(model().kinds(), op.kind(), "operator code").custom_name());
}

Bytes File::inside_or_after(const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
                            uint64_t size) const {
  if (offset <= 1) {
    return inside == nullptr ? Bytes() : std::as_bytes(std::span(inside->data(), inside->size()));
  }
  if (offset > bytes_.size() || size > bytes_.size() - offset) {
    invalid("{} bytes are to lie at offset {}, but the file has {}: is it cut short?", size, offset,
            bytes_.size());
  }
  return bytes_.subspan(offset, size);
}

Bytes File::buffer(uint32_t index) const {
  if (index == 0 && model().buffers() == nullptr) return {};
  const schema::Buffer& entry = table_at(model().buffers(), index, "buffer");
  return inside_or_after(entry.data(), entry.offset(), entry.size());
}

Bytes File::custom_options(const schema::Operator& op) const {
  return inside_or_after(op.custom_options(), op.custom_options_offset(), op.custom_options_size());
}

TensorPtr File::tensor(DType dtype, Dims dims, Bytes elements) const {
  const size_t needed = checked_byte_size(dtype, dims);
  if (elements.size() < needed) {
    invalid("it has {} bytes but {} {} needs {}", elements.size(), dtype_name(dtype),
            to_string(to_shape(dims)), needed);
  }
  if (!mapping_ || needed == 0) return Tensor::copy_of(dtype, std::move(dims), elements.data());
  return Tensor::mapped(dtype, std::move(dims), elements.data(), mapping_);
}

}  // namespace tenon::core::tflite
