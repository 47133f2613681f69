// Walks the fields of a protobuf message, checking each one's wire type as it is read.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon::core::onnx {

/// `for (Fields field(message); field.next();)`. Every failure is an Error.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  /// Moves to the next field, whether or not this one was read.
  bool next();
  uint32_t number() const { return number_; }

  int64_t integer() const;
  /// A string or a nested message.
  std::string_view bytes() const;

  /// For repeated fields, packed or not.
  void append_integers(std::vector<int64_t>& integers) const;
  /// The little-endian bytes of one or more floats or doubles, each of `size` bytes.
  std::string_view fixed(size_t size) const;

 private:
  void read_payload();
  void expect(protozero::pbf_wire_type type) const;

  protozero::pbf_reader reader_;
  uint32_t number_ = 0;
  protozero::pbf_wire_type type_ = protozero::pbf_wire_type::unknown;
  int64_t integer_ = 0;
  std::string_view bytes_;
};

}  // namespace tenon::core::onnx
