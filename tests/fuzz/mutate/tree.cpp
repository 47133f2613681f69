// The changes that suit any format.
#include "tree.hpp"

#include <algorithm>
#include <cstring>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace tenon::fuzz {
namespace {

using Kind = Field::Kind;

void collect(Field& field, const std::function<bool(const Field&)>& is_wanted, Fields& found) {
  if (is_wanted(field)) found.push_back(&field);
  for (Field& child : field.fields) collect(child, is_wanted, found);
}

Fields namesakes(Field& root, const Field& field) {
  return find_all(root, [&](const Field& other) {
    return other.name == field.name && other.kind == field.kind;
  });
}

int64_t other_integer(int64_t old, Dice& dice) {
  if (dice.one_in(3)) return dice.extreme_integer();
  if (dice.one_in(2)) return dice.between(-2, dice.one_in(4) ? 40 : 4);
  return static_cast<int64_t>(static_cast<uint64_t>(old) + (dice.one_in(2) ? 1 : UINT64_MAX));
}

int64_t other_size(Dice& dice) {
  static constexpr std::array sizes = {0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 32, 33, 65};
  return dice.one_in(10) ? dice.extreme_integer() : dice.pick(sizes);
}

void mutate_text(Field& root, Field& field, Dice& dice) {
  Fields others = find_all(root, [](const Field& other) { return other.kind == Kind::text; });
  if (dice.one_in(4)) return field.text.clear();
  if (dice.one_in(8)) return mutate_bytes(field.text);
  if (dice.one_in(2)) others = namesakes(root, field);
  field.text = std::string(dice.pick(others)->text);
}

void rearrange(Field& parent, Dice& dice) {
  std::vector<Field>& fields = parent.fields;
  if (fields.empty()) {
    if (parent.kind == Kind::list) fields.push_back({parent.name, Kind::integer, "", 1});
    return;
  }
  const auto place = fields.begin() + dice.between(0, std::ssize(fields) - 1);
  if (parent.kind == Kind::table || dice.one_in(3)) {
    fields.erase(place);
  } else if (dice.one_in(2)) {
    fields.insert(place, Field(dice.pick(fields)));
  } else {
    std::swap(*place, dice.pick(fields));
  }
}

Kind pick_kind(Dice& dice) {
  static constexpr std::array kinds = {Kind::integer, Kind::integer, Kind::integer, Kind::integer,
                                       Kind::integer, Kind::real,    Kind::text,    Kind::bytes,
                                       Kind::list,    Kind::list,    Kind::table};
  return dice.pick(kinds);
}

}  // namespace

Field* Field::find(std::string_view child) {
  const auto found = std::ranges::find(fields, child, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

std::vector<Field>* Field::items(std::string_view list) {
  Field* found = find(list);
  return found != nullptr ? &found->fields : nullptr;
}

Fields find_all(Field& root, const std::function<bool(const Field&)>& is_wanted) {
  Fields found;
  collect(root, is_wanted, found);
  return found;
}

Fields find_tables(Field& root, std::string_view type) {
  return find_all(
      root, [&](const Field& field) { return field.kind == Kind::table && field.text == type; });
}

void mutate_tree(Field& root, Dice& dice) {
  const Kind kind = pick_kind(dice);
  const bool takes_empty = dice.one_in(8);
  Fields candidates = find_all(root, [&](const Field& field) {
    return field.kind == kind && (kind != Kind::list || takes_empty || !field.fields.empty());
  });
  if (candidates.empty()) return;
  // Of a few draws the rarest, so that the attributes of one node are not lost among dimensions.
  Field* field = dice.pick(candidates);
  Field* rival = dice.pick(candidates);
  if (namesakes(root, *rival).size() < namesakes(root, *field).size()) field = rival;
  switch (kind) {
    case Kind::integer:
      field->integer = other_integer(field->integer, dice);
      break;
    case Kind::real:
      field->real = dice.extreme_real();
      break;
    case Kind::text:
      mutate_text(root, *field, dice);
      break;
    case Kind::bytes:
      mutate_bytes(field->text);
      break;
    default:
      rearrange(*field, dice);
  }
}

void graft(Field& root, Field& donor, Dice& dice) {
  Fields parts = find_all(donor, [](const Field& field) { return field.kind != Kind::integer; });
  const Field& part = *dice.pick(parts);
  Fields places = namesakes(root, part);
  if (!places.empty()) *dice.pick(places) = part;
}

void mutate_shapes(const Fields& lists, Dice& dice) {
  if (lists.empty()) return;
  Field& list = *dice.pick(lists);
  const int64_t size = other_size(dice);
  if (list.fields.empty() || dice.one_in(8)) {
    const auto place = list.fields.begin() + dice.between(0, std::ssize(list.fields));
    list.fields.insert(place, dice.one_in(8) ? 14 : 1, {list.name, Kind::integer, "", 1});
  } else if (dice.one_in(8)) {
    rearrange(list, dice);
  } else if (dice.one_in(3)) {
    dice.pick(list.fields).integer = size;
  } else {
    const int64_t old = dice.pick(list.fields).integer;
    for (Field* each : lists) {
      for (Field& dim : each->fields) dim.integer = dim.integer == old ? size : dim.integer;
    }
  }
}

void refill(std::string& bytes, const std::vector<Field>& dims, size_t element_bits) {
  constexpr double most_bytes = 16 << 10;
  double bits = static_cast<double>(element_bits);
  for (const Field& dim : dims) bits *= static_cast<double>(dim.integer);
  if (!(bits >= 0 && bits <= 8 * most_bytes)) return;
  const size_t size = (static_cast<size_t>(bits) + 7) / 8;
  if (bytes.empty()) bytes.resize(size);
  while (bytes.size() < size) bytes += std::string(bytes);
  bytes.resize(size);
}

void mutate_elements(std::string& bytes, size_t element_size, bool is_real, Dice& dice) {
  if (element_size == 0 || bytes.size() < element_size) return;
  const size_t count = bytes.size() / element_size;
  const size_t chosen = dice.below(count);
  int64_t bits = 0;
  std::memcpy(&bits, &bytes[chosen * element_size], element_size);
  bits = other_integer(bits, dice);
  const double real = dice.extreme_real();
  const auto single = static_cast<float>(real);
  if (is_real && element_size == sizeof real) std::memcpy(&bits, &real, sizeof real);
  if (is_real && element_size == sizeof single) std::memcpy(&bits, &single, sizeof single);
  const bool sets_all = dice.one_in(4);
  for (size_t i = 0; i < count; ++i) {
    if (sets_all || i == chosen) std::memcpy(&bytes[i * element_size], &bits, element_size);
  }
}

void mutate_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace tenon::fuzz
