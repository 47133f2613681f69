// Arithmetic on dimensions and shapes.
#include "core/graph/dim.hpp"

#include <algorithm>
#include <atomic>

#include "core/error.hpp"

namespace tenon::core {
namespace {

constexpr uint64_t prime = (uint64_t{1} << 61) - 1;

uint64_t multiply(uint64_t a, uint64_t b) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b % prime);
}

/// By Fermat's little theorem.
uint64_t inverse(uint64_t residue) {
  uint64_t result = 1;
  for (uint64_t exponent = prime - 2; exponent != 0; exponent >>= 1) {
    if ((exponent & 1) != 0) result = multiply(result, residue);
    residue = multiply(residue, residue);
  }
  return result;
}

/// SplitMix64's finaliser.
uint64_t scramble(uint64_t word) {
  word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9;
  word = (word ^ (word >> 27)) * 0x94D049BB133111EB;
  return word ^ (word >> 31);
}

[[noreturn]] void fail_overflow() {
  invalid("a size does not fit in 64 bits");
}

}  // namespace

Dim Dim::symbol(uint64_t residue) {
  // A residue this near zero is no accident: the symbols have cancelled, as in (a + 2) - a.
  constexpr uint64_t near = uint64_t{1} << 20;
  residue %= prime;
  if (residue < near) return static_cast<int64_t>(residue);
  if (residue > prime - near) return -static_cast<int64_t>(prime - residue);
  Dim result(static_cast<int64_t>(residue));
  result.known_ = false;
  return result;
}

Dim Dim::unknown() {
  static std::atomic<int64_t> count = 0;
  return opaque("unknown", {++count});
}

Dim Dim::opaque(std::string_view function, std::initializer_list<Dim> arguments) {
  uint64_t word = std::hash<std::string_view>()(function);
  for (const Dim argument : arguments) word = scramble(scramble(word) + argument.hash());
  return symbol(word);
}

uint64_t Dim::residue() const {
  constexpr auto modulus = static_cast<int64_t>(prime);
  return static_cast<uint64_t>((bits_ % modulus + modulus) % modulus);
}

int64_t Dim::fail_unknown() {
  unsupported("a dimension is needed that is not known when the model loads");
}

Dim operator+(Dim a, Dim b) {
  if (!a.known_ || !b.known_) return Dim::symbol(a.residue() + b.residue());
  if (__builtin_add_overflow(a.bits_, b.bits_, &a.bits_)) fail_overflow();
  return a;
}

Dim operator-(Dim a, Dim b) {
  if (!a.known_ || !b.known_) return Dim::symbol(a.residue() + prime - b.residue());
  if (__builtin_sub_overflow(a.bits_, b.bits_, &a.bits_)) fail_overflow();
  return a;
}

Dim operator*(Dim a, Dim b) {
  if (!a.known_ || !b.known_) return Dim::symbol(multiply(a.residue(), b.residue()));
  if (__builtin_mul_overflow(a.bits_, b.bits_, &a.bits_)) fail_overflow();
  return a;
}

Dim exact_div(Dim a, Dim b) {
  if (b == 0 || (a.known_ && b.known_)) return floor_div(a, b);
  return Dim::symbol(multiply(a.residue(), inverse(b.residue())));
}

Dim floor_div(Dim a, Dim b) {
  if (b == 0) invalid("a size is divided by zero");
  if (b == 1 || b == -1) return a * b;
  if (!a.known() || !b.known()) return Dim::opaque("floor_div", {a, b});
  const int64_t quotient = a.value() / b.value();
  const bool rounded_up = a.value() % b.value() != 0 && (a.value() < 0) != (b.value() < 0);
  return rounded_up ? quotient - 1 : quotient;
}

Dim ceil_div(Dim a, Dim b) {
  return 0 - floor_div(0 - a, b);
}

Dim min(Dim a, Dim b) {
  if (a.known() && b.known()) return std::min(a.value(), b.value());
  return a == b ? a : Dim::opaque("min", {a, b});
}

Dim max(Dim a, Dim b) {
  if (a.known() && b.known()) return std::max(a.value(), b.value());
  return a == b ? a : Dim::opaque("max", {a, b});
}

bool all_known(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](Dim dim) { return dim.known(); });
}

Dim product(const Shape& shape, size_t begin, size_t end) {
  Dim result = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) {
    result = result * shape[axis];
  }
  return result;
}

Shape to_shape(std::span<const int64_t> dims) {
  return {dims.begin(), dims.end()};
}

Dims to_dims(const Shape& shape) {
  Dims dims(shape.size());
  std::transform(shape.begin(), shape.end(), dims.begin(), [](Dim dim) { return dim.value(); });
  return dims;
}

Dims least_dims(const Shape& shape) {
  Dims dims;
  for (const Dim dim : shape) dims.push_back(dim.value_or(1));
  return dims;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim dim : shape) {
    if (!text.empty()) text += 'x';
    text += dim.known() ? std::to_string(dim.value()) : "?";
  }
  return shape.empty() ? "scalar" : text;
}

Shape Broadcaster::broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Dim& dim = result[result.size() - shorter.size() + axis];
    const Dim other = shorter[axis];
    if (other == dim || other == 1) continue;
    if (dim != 1 && conflict(dim, other)) {
      invalid("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    if (dim == 1 || other.known()) {
      dim = other;
    } else if (!dim.known()) {
      dim = join_symbols(dim, other);
    }
  }
  return result;
}

Dim Broadcaster::capped(Dim length, int64_t most) {
  const Dim result = min(length, most);
  if (!result.known()) uncapped_.emplace(result.hash(), length.hash());
  return result;
}

Dim Broadcaster::join_symbols(Dim a, Dim b) {
  std::map<uint64_t, Dim> members;
  for (const Dim dim : {a, b}) {
    if (const auto found = members_.find(dim.hash()); found != members_.end()) {
      members.insert(found->second.begin(), found->second.end());
    } else {
      members.emplace(dim.hash(), dim);
    }
  }
  std::erase_if(members, [&](const auto& member) {
    const auto found = uncapped_.find(member.first);
    return found != uncapped_.end() && members.contains(found->second);
  });
  if (members.size() == 1) return members.begin()->second;
  // A chain of ever more symbols would take quadratic time and memory.
  constexpr size_t most_members = 64;
  if (members.size() > most_members) return Dim::opaque("broadcast", {a, b});
  Dim joined = 0;
  for (const auto& [hash, member] : members) joined = Dim::opaque("broadcast", {joined, member});
  members_.emplace(joined.hash(), std::move(members));
  return joined;
}

}  // namespace tenon::core
