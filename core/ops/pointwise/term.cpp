// Builds terms and settles their dtypes.
#include "core/ops/pointwise/term.hpp"

#include <cmath>

#include "core/error.hpp"
#include "core/ops/pointwise/opcodes.hpp"

namespace tenon::core {
namespace {

DType common_dtype(const Term& a, const Term& b) {
  return a.is_bare_number() && !b.is_bare_number() ? b.dtype() : a.dtype();
}

/// One that holds both operands of a power well enough, the parity of the exponent included.
DType power_dtype(const Term& base, const Term& exponent) {
  const DType first = base.dtype();
  const DType second = exponent.dtype();
  if (first == second) return first;
  if (!sdk::is_float(first)) return sdk::is_float(second) ? TENON_FLOAT64 : TENON_INT64;
  if (first == TENON_FLOAT64 || second == TENON_FLOAT64) return TENON_FLOAT64;
  const bool fits = sdk::is_float(second) || std::abs(exponent.number().value_or(0x1p24)) < 0x1p24;
  return fits ? TENON_FLOAT32 : TENON_FLOAT64;
}

}  // namespace

// Out of line, because every formula would otherwise compile them again.
Term::Term() = default;
Term::Term(ValuePtr value) : content_(std::move(value)) {}
Term::Term(double number) : content_(number) {}
Term::Term(const Term&) = default;
Term& Term::operator=(const Term&) = default;
Term::~Term() = default;

Term::Term(tenon_opcode opcode, DType dtype, Terms arguments) {
  size_t rank = 0;
  for (const Term& argument : arguments) rank = std::max(rank, argument.least_rank());
  content_ =
      std::make_shared<const Application>(Application{opcode, dtype, rank, std::move(arguments)});
}

bool Term::present() const {
  return !std::holds_alternative<ValuePtr>(content_) || value() != nullptr;
}

bool Term::is_bare_number() const {
  return std::holds_alternative<int64_t>(content_) || std::holds_alternative<double>(content_);
}

DType Term::dtype() const {
  if (std::holds_alternative<int64_t>(content_)) return TENON_INT64;
  if (std::holds_alternative<double>(content_)) return TENON_FLOAT32;
  return application() != nullptr ? application()->dtype : facts().dtype;
}

size_t Term::least_rank() const {
  if (is_bare_number()) return 0;
  return application() != nullptr ? application()->least_rank : facts().shape.size();
}

std::optional<double> Term::number() const {
  if (const auto* whole = std::get_if<int64_t>(&content_)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&content_)) return *real;
  if (!value() || !facts().constant || facts().constant->count() != 1) return std::nullopt;
  return facts().constant->real(0);
}

ValuePtr Term::value() const {
  const auto* held = std::get_if<ValuePtr>(&content_);
  return held != nullptr ? *held : nullptr;
}

const Facts& Term::facts() const {
  if (!present()) invalid("an input that it needs is missing");
  if (!value()) fail(TENON_ERROR_INTERNAL, "a term is used as a value before it is computed");
  return value()->facts;
}

const Term::Application* Term::application() const {
  const auto* held = std::get_if<std::shared_ptr<const Application>>(&content_);
  return held != nullptr ? held->get() : nullptr;
}

Term cast(const Term& x, DType dtype) {
  if (const auto* whole = std::get_if<int64_t>(&x.content_)) {
    return make_constant(Tensor::of_integers(dtype, {}, {whole, 1}));
  }
  if (const auto* real = std::get_if<double>(&x.content_)) {
    if (sdk::is_float(dtype)) return Builder::scalar(dtype, *real);
    return cast(Builder::scalar(TENON_FLOAT64, *real), dtype);
  }
  return x.dtype() == dtype ? x : Term(TENON_OP_CAST, dtype, {x});
}

Term operate(tenon_opcode opcode, const Term& x) {
  return {opcode, x.dtype(), {cast(x, x.dtype())}};
}

Term operate(tenon_opcode opcode, const Term& a, const Term& b) {
  const DType dtype = common_dtype(a, b);
  return {opcode, is_comparison(opcode) ? TENON_BOOL : dtype, {cast(a, dtype), cast(b, dtype)}};
}

Term select(const Term& condition, const Term& if_true, const Term& if_false) {
  const DType dtype = common_dtype(if_true, if_false);
  return {TENON_OP_SELECT,
          dtype,
          {cast(condition, TENON_BOOL), cast(if_true, dtype), cast(if_false, dtype)}};
}

Term scaled(const Term& x, double factor) {
  return factor == 1 ? x : x * factor;
}

Term power(const Term& base, const Term& exponent) {
  if (exponent.least_rank() <= base.least_rank()) {
    const std::optional<double> number = exponent.number();
    if (number == 1.0) return base;
    if (number == 2.0) return base * base;
    if (number == 3.0) return base * base * base;
    if (number == 0.5 && sdk::is_float(base.dtype())) return sqrt(base);
  }
  const Term wide = cast(base, power_dtype(base, exponent));
  return cast(operate(TENON_OP_POW, wide, exponent), base.dtype());
}

}  // namespace tenon::core
