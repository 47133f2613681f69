// Reads and writes FlatBuffers by the definitions that FlatBuffers' own parser finds in a schema.
#include "flat_tree.hpp"

#include <flatbuffers/idl.h>
#include <flatbuffers/reflection.h>
#include <flatbuffers/util.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace tenon::fuzz {
namespace {

namespace fb = flatbuffers;
using Offset = fb::uoffset_t;

reflection::BaseType reflected(const fb::Type& type) {
  return static_cast<reflection::BaseType>(type.base_type);
}

bool holds_bytes(const fb::Type& vector) {
  return vector.element == fb::BASE_TYPE_UCHAR;
}

/// Throws std::out_of_range where the buffer is malformed.
class FlatReader {
 public:
  explicit FlatReader(std::string_view buffer) : buffer_(buffer) {}

  Field table(const std::string& name, const fb::StructDef& type, size_t start) {
    Field result{name, Field::Kind::table, type.name};
    for (const fb::FieldDef* field : type.fields.vec) {
      if (field->deprecated) continue;
      const fb::Value& value = field->value;
      const size_t offset = type.fixed ? value.offset : field_offset(start, value.offset);
      if (offset != 0 || type.fixed) {
        const fb::Type actual = resolve_union(value.type, result);
        result.fields.push_back(read(field->name, actual, start + offset));
      } else if (fb::IsFloat(value.type.base_type)) {
        result.fields.push_back({field->name, Field::Kind::real, "", 0, std::stod(value.constant)});
      } else if (fb::IsScalar(value.type.base_type)) {
        result.fields.push_back(
            {field->name, Field::Kind::integer, "", std::stoll(value.constant)});
      }
    }
    return result;
  }

  size_t follow(size_t position) const { return position + number<Offset>(position); }

 private:
  std::string_view bytes(size_t position, size_t size) const {
    const std::string_view found = buffer_.substr(position, size);
    if (found.size() != size) throw std::out_of_range("past the end");
    return found;
  }

  template <class T>
  T number(size_t position, size_t size = sizeof(T)) const {
    T result{};
    std::memcpy(&result, bytes(position, size).data(), size);
    return result;
  }

  size_t field_offset(size_t table, fb::voffset_t slot) const {
    const size_t slots = table - static_cast<size_t>(number<fb::soffset_t>(table));
    return slot < number<fb::voffset_t>(slots) ? number<fb::voffset_t>(slots + slot) : 0;
  }

  /// A union's tag is the field before it. One of a kind that the schema lacks is an empty table.
  static fb::Type resolve_union(const fb::Type& type, const Field& so_far) {
    if (type.base_type != fb::BASE_TYPE_UNION) return type;
    const fb::EnumVal* member = type.enum_def->ReverseLookup(so_far.fields.back().integer, true);
    return member != nullptr ? member->union_type : fb::Type();
  }

  Field read(const std::string& name, const fb::Type& type, size_t position) {
    if (fields_left_-- == 0) throw std::out_of_range("too many fields");
    if (type.base_type == fb::BASE_TYPE_NONE) return {name, Field::Kind::table};
    if (type.base_type == fb::BASE_TYPE_STRUCT) {
      return table(name, *type.struct_def, fb::IsStruct(type) ? position : follow(position));
    }
    if (fb::IsScalar(type.base_type)) {
      const auto bits = number<uint64_t>(position, fb::InlineSize(type));
      const auto* data = reinterpret_cast<const uint8_t*>(&bits);
      if (fb::IsFloat(type.base_type)) {
        return {name, Field::Kind::real, "", 0, fb::GetAnyValueF(reflected(type), data)};
      }
      return {name, Field::Kind::integer, "", fb::GetAnyValueI(reflected(type), data)};
    }
    const size_t count = number<Offset>(follow(position));
    const size_t first = follow(position) + sizeof(Offset);
    if (fb::IsString(type)) return {name, Field::Kind::text, std::string(bytes(first, count))};
    if (holds_bytes(type)) return {name, Field::Kind::bytes, std::string(bytes(first, count))};
    Field list{name, Field::Kind::list};
    const fb::Type item = type.VectorType();
    for (size_t i = 0; i < count; ++i) {
      list.fields.push_back(read(name, item, first + i * fb::InlineSize(item)));
    }
    return list;
  }

  std::string_view buffer_;
  size_t fields_left_ = 20'000;
};

/// A field that is not of the kind that the schema asks for is written as zero, or as empty.
class FlatWriter {
 public:
  explicit FlatWriter(const fb::Parser& parser) : parser_(&parser) {}

  std::string finish(const Field& root) {
    builder_.Finish(fb::Offset<void>(table(root)), parser_->file_identifier_.c_str());
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  static const Field* child(const Field& table, const std::string& name) {
    const auto found = std::ranges::find(table.fields, name, &Field::name);
    return found == table.fields.end() ? nullptr : &*found;
  }

  /// Of a number or a struct.
  static std::string inline_bytes(const fb::Type& type, const Field& field) {
    std::string bytes(fb::InlineSize(type), '\0');
    auto* data = reinterpret_cast<uint8_t*>(bytes.data());
    if (fb::IsFloat(type.base_type)) {
      fb::SetAnyValueF(reflected(type), data, field.real);
    } else if (fb::IsScalar(type.base_type)) {
      std::memcpy(data, &field.integer, bytes.size());
    } else {
      for (const fb::FieldDef* member : type.struct_def->fields.vec) {
        const Field* given = child(field, member->name);
        if (given == nullptr) continue;
        const std::string part = inline_bytes(member->value.type, *given);
        bytes.replace(member->value.offset, part.size(), part);
      }
    }
    return bytes;
  }

  static bool is_inline(const fb::Type& type) {
    return fb::IsScalar(type.base_type) || fb::IsStruct(type);
  }

  void push(const fb::Type& type, const Field& field) {
    const std::string bytes = inline_bytes(type, field);
    builder_.Align(fb::InlineAlignment(type));
    builder_.PushBytes(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }

  Offset outline(const fb::Type& type, const Field& field) {
    if (fb::IsString(type)) return builder_.CreateString(field.text).o;
    if (!fb::IsVector(type)) return table(field);
    if (holds_bytes(type)) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(field.text.data());
      return builder_.CreateVector(bytes, field.text.size()).o;
    }
    const fb::Type item = type.VectorType();
    if (!is_inline(item)) {
      std::vector<fb::Offset<void>> items;
      for (const Field& each : field.fields) items.emplace_back(outline(item, each));
      return builder_.CreateVector(items).o;
    }
    const size_t alignment = fb::InlineAlignment(item);
    builder_.StartVector(field.fields.size() * fb::InlineSize(item) / alignment, alignment);
    std::for_each(field.fields.rbegin(), field.fields.rend(),
                  [&](const Field& each) { push(item, each); });
    return builder_.EndVector(field.fields.size());
  }

  Offset table(const Field& field) {
    const auto& types = parser_->structs_.vec;
    const auto type = std::ranges::find_if(
        types, [&](const fb::StructDef* each) { return each->name == field.text; });
    if (type == types.end()) return builder_.EndTable(builder_.StartTable());
    std::vector<std::pair<fb::voffset_t, Offset>> outlined;
    for (const fb::FieldDef* member : (*type)->fields.vec) {
      const Field* given = child(field, member->name);
      if (given == nullptr || is_inline(member->value.type)) continue;
      outlined.emplace_back(member->value.offset, outline(member->value.type, *given));
    }
    const Offset start = builder_.StartTable();
    for (const auto& [slot, offset] : outlined) builder_.AddOffset(slot, fb::Offset<void>(offset));
    for (const fb::FieldDef* member : (*type)->fields.vec) {
      const Field* given = child(field, member->name);
      if (given == nullptr || !is_inline(member->value.type)) continue;
      push(member->value.type, *given);
      builder_.TrackField(member->value.offset, builder_.GetSize());
    }
    return builder_.EndTable(start);
  }

  const fb::Parser* parser_;
  fb::FlatBufferBuilder builder_;
};

}  // namespace

FlatSchema::FlatSchema(const std::string& path) : parser_(std::make_shared<fb::Parser>()) {
  std::string text;
  if (!fb::LoadFile((CHECKOUT "/" + path).c_str(), false, &text) || !parser_->Parse(text.c_str())) {
    throw std::runtime_error(path + " cannot be read: " + parser_->error_);
  }
}

std::optional<Field> FlatSchema::parse(std::string_view buffer) const {
  try {
    FlatReader reader(buffer);
    return reader.table("root", *parser_->root_struct_def_, reader.follow(0));
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

std::string FlatSchema::write(const Field& root) const {
  return FlatWriter(*parser_).finish(root);
}

}  // namespace tenon::fuzz
