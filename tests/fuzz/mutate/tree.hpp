// A protobuf message or a FlatBuffer as a tree, which stays well formed however it is changed.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/dice.hpp"

namespace tenon::fuzz {

struct Field {
  enum class Kind : uint8_t { integer, real, text, bytes, list, table };

  /// Null if the table has no such field.
  Field* find(std::string_view child);
  /// The items of a list in the table; null if there is no such field.
  std::vector<Field>* items(std::string_view list);

  std::string name;  // a list's items have the list's
  Kind kind;
  std::string text;  // or the bytes, or the name of a table's type
  int64_t integer = 0;
  double real = 0;
  std::vector<Field> fields;
};

using Fields = std::vector<Field*>;

/// Valid until a field is added or removed.
Fields find_all(Field& root, const std::function<bool(const Field&)>& is_wanted);
Fields find_tables(Field& root, std::string_view type);

/// Changes a number or a text, or drops, repeats or reorders fields.
void mutate_tree(Field& root, Dice& dice);

/// Puts a part of the donor where a field of that name is.
void graft(Field& root, Field& donor, Dice& dice);

/// Changes one list of dimensions, or one size wherever it occurs so that the shapes still agree.
void mutate_shapes(const Fields& lists, Dice& dice);

/// Repeats or cuts a tensor's bytes to fit its dimensions, unless they would be many.
void refill(std::string& bytes, const std::vector<Field>& dims, size_t element_bits);

/// Overwrites one element or all. Reals have 4 or 8 bytes.
void mutate_elements(std::string& bytes, size_t element_size, bool is_real, Dice& dice);

/// As libFuzzer does, knowing nothing of the format.
void mutate_bytes(std::string& bytes);

}  // namespace tenon::fuzz
