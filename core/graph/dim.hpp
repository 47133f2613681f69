// A dimension, or an element of a shape tensor: a number, or a symbol for one that is not known.
#pragma once

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tenon::core {

/// One shape rule serves both loading, where dimensions may be symbols, and resizing, where none
/// is.
///
/// A symbol is a random residue modulo a large prime, and arithmetic on symbols is arithmetic on
/// residues. Equal polynomials, such as (a + 1) * b and a * b + b, so get equal residues with no
/// algebra, and different ones collide with a chance of about 2^-61.
///
/// Arithmetic on numbers throws when it overflows.
class Dim {
 public:
  Dim(int64_t number = 0) : bits_(number) {}  // NOLINT(google-explicit-constructor)

  /// A symbol that equals no other.
  static Dim unknown();
  /// A symbol for a function that has no closed form here: equal names and arguments give equal
  /// symbols.
  static Dim opaque(std::string_view function, std::initializer_list<Dim> arguments);

  bool known() const { return known_; }
  /// Throws unless known.
  int64_t value() const { return known_ ? bits_ : fail_unknown(); }
  int64_t value_or(int64_t fallback) const { return known_ ? bits_ : fallback; }
  uint64_t hash() const { return static_cast<uint64_t>(bits_); }

  /// The same, marked as the length of an axis. Arithmetic on symbols does not keep the mark.
  Dim as_size() const {
    Dim marked = *this;
    marked.size_ = true;
    return marked;
  }
  /// Certainly not negative. A symbol without the mark may stand for any integer.
  bool is_size() const { return known_ ? bits_ >= 0 : size_; }

  /// True if the two are certainly equal, so `!=` means only that they may differ: see conflict().
  bool operator==(const Dim& other) const { return bits_ == other.bits_ && known_ == other.known_; }

  friend Dim operator+(Dim a, Dim b);
  friend Dim operator-(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  /// For a division that is known to leave no remainder, as Reshape's does.
  friend Dim exact_div(Dim a, Dim b);

 private:
  static Dim symbol(uint64_t residue);
  uint64_t residue() const;
  [[noreturn]] static int64_t fail_unknown();

  int64_t bits_;
  bool known_ = true;
  bool size_ = false;
};

Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);

/// True if the two certainly differ.
inline bool conflict(Dim a, Dim b) {
  return a.known() && b.known() && a != b;
}

using Shape = boost::container::small_vector<Dim, 5>;
/// A shape that is all numbers.
using Dims = std::vector<int64_t>;

bool all_known(const Shape& shape);
/// Of the axes from `begin` up to `end` or the last.
Dim product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX);
Shape to_shape(std::span<const int64_t> dims);
/// Throws unless all are known.
Dims to_dims(const Shape& shape);
/// With 1 for each that is not known.
Dims least_dims(const Shape& shape);
/// "1x3x?x?", or "scalar".
std::string to_string(const Shape& shape);

/// NumPy's broadcasting. It remembers which symbols went into a result, so that broadcasting that
/// result with one of them again changes nothing.
class Broadcaster {
 public:
  /// Throws if the two certainly do not fit.
  Shape broadcast(const Shape& a, const Shape& b);
  /// The least of a length and a positive number, as in `table[:length]`. If that broadcasts with
  /// the length at all, the result is the length.
  Dim capped(Dim length, int64_t most);

 private:
  Dim join_symbols(Dim a, Dim b);

  std::map<uint64_t, std::map<uint64_t, Dim>> members_;  // both by hash
  std::map<uint64_t, uint64_t> uncapped_;  // from a capped length's hash to the length's
};

}  // namespace tenon::core
