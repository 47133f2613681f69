// A node's named parameters.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/tensor.hpp"

namespace tenon::core {

/// A list of numbers or strings, or a tensor. A single number or string is a list of one.
struct Attribute {
  Attribute(std::string_view key, std::integral auto number)
      : Attribute(key, std::vector<int64_t>{static_cast<int64_t>(number)}) {}
  Attribute(std::string_view key, double number);
  Attribute(std::string_view key, std::string_view text);
  Attribute(std::string_view key, std::vector<int64_t> numbers);
  Attribute(std::string_view key, std::vector<double> numbers);
  Attribute(std::string_view key, std::vector<std::string> texts);
  Attribute(std::string_view key, TensorPtr value);
  Attribute(const Attribute&);
  Attribute(Attribute&&) noexcept = default;
  Attribute& operator=(const Attribute&);
  Attribute& operator=(Attribute&&) noexcept = default;
  ~Attribute();

  bool operator==(const Attribute& other) const;

  std::string name;
  tenon_attribute_kind kind;  // says which of the four below is in use
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::vector<std::string> strings;
  TensorPtr tensor;
};

/// Written as {{"axis", -1}, {"perm", Dims{1, 0}}, {"mode", "edge"}}, and kept in order of name.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> entries);

  /// Adds it, or replaces the one of that name.
  void set(Attribute entry);
  void erase(std::string_view name);
  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  /// These throw if the attribute is absent, is of another type, or is not a single value.
  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const;
  const std::string& string(std::string_view name) const;
  const TensorPtr& tensor(std::string_view name) const;
  /// A string that must be one of `allowed`; returns its position there.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> allowed) const;

  /// These give an empty list if the attribute is absent, and throw if it is of another type.
  const std::vector<int64_t>& integers(std::string_view name) const;
  const std::vector<double>& reals(std::string_view name) const;
  const std::vector<std::string>& strings(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attributes&) const = default;

 private:
  const Attribute& typed(std::string_view name, tenon_attribute_kind kind) const;

  std::vector<Attribute> entries_;
};

}  // namespace tenon::core
