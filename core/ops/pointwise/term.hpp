// Pointwise formulas, written with operators, that become one Elementwise node.
#pragma once

#include <optional>
#include <variant>

#include "core/ops/builder.hpp"

namespace tenon::core {

/// A value of the graph, a number, or an opcode applied to terms. Making one adds nothing to the
/// graph: see compute().
///
/// A bare number takes the dtype of the term that it meets. Of two other terms, the second is cast
/// to the dtype of the first.
class Term {
 public:
  struct Application;

  /// An omitted operand, as is a null value.
  Term();
  // NOLINTBEGIN(google-explicit-constructor)
  Term(ValuePtr value);
  Term(double number);
  template <std::integral Integer>
  Term(Integer number) : content_(static_cast<int64_t>(number)) {}
  // NOLINTEND(google-explicit-constructor)
  Term(tenon_opcode opcode, DType dtype, std::vector<Term> arguments);
  Term(const Term&);
  Term& operator=(const Term&);
  ~Term();

  bool present() const;
  bool is_bare_number() const;
  /// A bare number that meets nothing is int64 or float32.
  DType dtype() const;
  /// The result has at least this rank.
  size_t least_rank() const;
  /// What a bare number or a constant of one element holds.
  std::optional<double> number() const;

  /// Null unless the term is a value.
  ValuePtr value() const;
  /// Throws unless the term is a value.
  const Facts& facts() const;
  /// Null unless the term applies an opcode.
  const Application* application() const;

  friend Term cast(const Term& x, DType dtype);

 private:
  std::variant<ValuePtr, int64_t, double, std::shared_ptr<const Application>> content_;
};

using Terms = std::vector<Term>;

struct Term::Application {
  tenon_opcode opcode;
  DType dtype;
  size_t least_rank;
  Terms arguments;
};

/// What an Elementwise node holds.
struct Formula {
  Values inputs;
  Expression expression;
};

/// A constant of one element becomes an immediate, unless the result would lose rank without it.
Formula compile(const Term& term);
/// Adds the Elementwise node of a term, if it is more than a value or a number.
ValuePtr compute(Builder& builder, const Term& term);

Term cast(const Term& x, DType dtype);
Term operate(tenon_opcode opcode, const Term& x);
Term operate(tenon_opcode opcode, const Term& a, const Term& b);
Term select(const Term& condition, const Term& if_true, const Term& if_false);
/// `x * factor`, or just `x` for a factor of 1.
Term scaled(const Term& x, double factor);
/// In the dtype of `base`, whatever that of `exponent`.
Term power(const Term& base, const Term& exponent);

// clang-format off
inline Term operator-(const Term& x) { return operate(TENON_OP_NEG, x); }
inline Term operator~(const Term& x) { return operate(TENON_OP_NOT, x); }
inline Term operator+(const Term& a, const Term& b) { return operate(TENON_OP_ADD, a, b); }
inline Term operator-(const Term& a, const Term& b) { return operate(TENON_OP_SUB, a, b); }
inline Term operator*(const Term& a, const Term& b) { return operate(TENON_OP_MUL, a, b); }
inline Term operator/(const Term& a, const Term& b) { return operate(TENON_OP_DIV, a, b); }
inline Term operator%(const Term& a, const Term& b) { return operate(TENON_OP_MOD, a, b); }
inline Term operator&(const Term& a, const Term& b) { return operate(TENON_OP_AND, a, b); }
inline Term operator|(const Term& a, const Term& b) { return operate(TENON_OP_OR, a, b); }
inline Term operator<(const Term& a, const Term& b) { return operate(TENON_OP_LESS, a, b); }
inline Term operator<=(const Term& a, const Term& b) { return operate(TENON_OP_LESS_EQUAL, a, b); }
inline Term operator>(const Term& a, const Term& b) { return b < a; }
inline Term operator>=(const Term& a, const Term& b) { return b <= a; }
inline Term equal(const Term& a, const Term& b) { return operate(TENON_OP_EQUAL, a, b); }
inline Term minimum(const Term& a, const Term& b) { return operate(TENON_OP_MIN, a, b); }
inline Term maximum(const Term& a, const Term& b) { return operate(TENON_OP_MAX, a, b); }
inline Term abs(const Term& x) { return operate(TENON_OP_ABS, x); }
inline Term round(const Term& x) { return operate(TENON_OP_ROUND, x); }
inline Term sqrt(const Term& x) { return operate(TENON_OP_SQRT, x); }
inline Term exp(const Term& x) { return operate(TENON_OP_EXP, x); }
inline Term expm1(const Term& x) { return operate(TENON_OP_EXPM1, x); }
inline Term log(const Term& x) { return operate(TENON_OP_LOG, x); }
inline Term cos(const Term& x) { return operate(TENON_OP_COS, x); }
inline Term tanh(const Term& x) { return operate(TENON_OP_TANH, x); }
inline Term sigmoid(const Term& x) { return operate(TENON_OP_SIGMOID, x); }
inline Term softplus(const Term& x) { return operate(TENON_OP_SOFTPLUS, x); }
// clang-format on

inline Term clamp(const Term& x, const Term& low, const Term& high) {
  return minimum(maximum(x, low), high);
}

}  // namespace tenon::core
