// Decodes protobuf fields with protozero, and turns its exceptions into messages.
#include "core/import/onnx/fields.hpp"

#include "core/error.hpp"

namespace tenon::core::onnx {
namespace {

using Wire = protozero::pbf_wire_type;

[[noreturn]] void fail_damaged() {
  invalid("it is damaged, or is not in ONNX's format");
}

}  // namespace

bool Fields::next() {
  try {
    if (!reader_.next()) return false;
    number_ = reader_.tag();
    type_ = reader_.wire_type();
    read_payload();
    return true;
  } catch (const protozero::end_of_buffer_exception&) {
    invalid("it is truncated, or is not in ONNX's format: it ends in the middle of a field");
  } catch (const protozero::exception&) {
    fail_damaged();
  }
}

void Fields::read_payload() {
  if (type_ == Wire::varint) {
    integer_ = reader_.get_int64();
  } else if (type_ == Wire::length_delimited) {
    const protozero::data_view view = reader_.get_view();
    bytes_ = {view.data(), view.size()};
  } else {
    const protozero::data_view rest = reader_.data();
    reader_.skip();
    bytes_ = {rest.data(), rest.size() - reader_.length()};
  }
}

void Fields::expect(Wire type) const {
  if (type_ != type) fail_damaged();
}

int64_t Fields::integer() const {
  expect(Wire::varint);
  return integer_;
}

std::string_view Fields::bytes() const {
  expect(Wire::length_delimited);
  return bytes_;
}

void Fields::append_integers(std::vector<int64_t>& integers) const {
  if (type_ == Wire::varint) return integers.push_back(integer_);
  const std::string_view packed = bytes();
  const char* const end = packed.data() + packed.size();
  try {
    for (const char* position = packed.data(); position != end;) {
      integers.push_back(static_cast<int64_t>(protozero::decode_varint(&position, end)));
    }
  } catch (const protozero::exception&) {
    fail_damaged();
  }
}

std::string_view Fields::fixed(size_t size) const {
  if (type_ != Wire::length_delimited) expect(size == 4 ? Wire::fixed32 : Wire::fixed64);
  if (bytes_.size() % size != 0) fail_damaged();
  return bytes_;
}

}  // namespace tenon::core::onnx
