// Stores attributes and checks their types as they are read.
#include "core/graph/attributes.hpp"

#include <tenon/sdk/once.hpp>

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace tenon::core {
namespace {

template <class T>
const T& single(const std::vector<T>& values, std::string_view name) {
  if (values.size() != 1) {
    invalid("attribute \"{}\" must be given with one value, not {}", name, values.size());
  }
  return values[0];
}

}  // namespace

Attribute::Attribute(std::string_view key, double number) : Attribute(key, std::vector{number}) {}

Attribute::Attribute(std::string_view key, std::string_view text)
    : Attribute(key, std::vector{std::string(text)}) {}

Attribute::Attribute(std::string_view key, std::vector<int64_t> numbers)
    : name(key), kind(TENON_ATTRIBUTE_INTEGERS), integers(std::move(numbers)) {}

Attribute::Attribute(std::string_view key, std::vector<double> numbers)
    : name(key), kind(TENON_ATTRIBUTE_REALS), reals(std::move(numbers)) {}

Attribute::Attribute(std::string_view key, std::vector<std::string> texts)
    : name(key), kind(TENON_ATTRIBUTE_STRINGS), strings(std::move(texts)) {}

Attribute::Attribute(std::string_view key, TensorPtr value)
    : name(key), kind(TENON_ATTRIBUTE_TENSOR), tensor(std::move(value)) {}

// Out of line, because every op's definition would otherwise compile them again.
Attribute::Attribute(const Attribute&) = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute::~Attribute() = default;

bool Attribute::operator==(const Attribute& other) const {
  return name == other.name && kind == other.kind && integers == other.integers &&
         reals == other.reals && strings == other.strings &&
         (kind != TENON_ATTRIBUTE_TENSOR || *tensor == *other.tensor);
}

Attributes::Attributes(std::initializer_list<Attribute> entries) {
  for (const Attribute& entry : entries) set(entry);
}

void Attributes::set(Attribute entry) {
  // They are found by walking the list.
  constexpr size_t most_attributes = 1024;
  const auto place = std::ranges::lower_bound(entries_, entry.name, {}, &Attribute::name);
  if (place != entries_.end() && place->name == entry.name) {
    *place = std::move(entry);
    return;
  }
  if (entries_.size() == most_attributes) unsupported("it has over {} attributes", most_attributes);
  entries_.insert(place, std::move(entry));
}

void Attributes::erase(std::string_view name) {
  if (const Attribute* found = find(name)) entries_.erase(begin() + (found - entries_.data()));
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const Attribute& entry : entries_) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

const Attribute& Attributes::typed(std::string_view name, tenon_attribute_kind kind) const {
  constexpr std::array kinds = {"integers", "floats", "strings", "a tensor"};
  const Attribute* found = find(name);
  if (found == nullptr) return sdk::made_once([] { return Attribute("", Dims{}); });
  if (found->kind != kind) {
    invalid("attribute \"{}\" holds {} but must hold {}", name, kinds.at(found->kind),
            kinds.at(kind));
  }
  return *found;
}

int64_t Attributes::integer(std::string_view name) const {
  return single(integers(name), name);
}

double Attributes::real(std::string_view name) const {
  return single(reals(name), name);
}

const std::string& Attributes::string(std::string_view name) const {
  return single(strings(name), name);
}

const TensorPtr& Attributes::tensor(std::string_view name) const {
  if (!has(name)) invalid("attribute \"{}\" must be given", name);
  return typed(name, TENON_ATTRIBUTE_TENSOR).tensor;
}

size_t Attributes::choice(std::string_view name,
                          std::initializer_list<std::string_view> allowed) const {
  const std::string& given = string(name);
  const auto* found = std::find(allowed.begin(), allowed.end(), given);
  if (found != allowed.end()) return static_cast<size_t>(found - allowed.begin());
  std::string list;
  for (const std::string_view word : allowed) list += sdk::text(list.empty() ? "" : ", ", word);
  invalid(R"(attribute "{}" is "{}" but must be one of {})", name, given, list);
}

const std::vector<int64_t>& Attributes::integers(std::string_view name) const {
  return typed(name, TENON_ATTRIBUTE_INTEGERS).integers;
}

const std::vector<double>& Attributes::reals(std::string_view name) const {
  return typed(name, TENON_ATTRIBUTE_REALS).reals;
}

const std::vector<std::string>& Attributes::strings(std::string_view name) const {
  return typed(name, TENON_ATTRIBUTE_STRINGS).strings;
}

}  // namespace tenon::core
