// The Fourier transform, and the operators that take its complex results apart.
#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

constexpr int part_bits = 32;

Term join_parts(const Term& real, const Term& imaginary) {
  const auto bits = [](const Term& part) {
    return cast(Term(TENON_OP_BITCAST, TENON_UINT32, {part}), complex_dtype);
  };
  return bits(real) | operate(TENON_OP_SHIFT_LEFT, bits(imaginary), part_bits);
}

Converter of_parts(Term (*rule)(const Term& real, const Term& imaginary)) {
  return [rule](const Call& call) -> Operands {
    const Operand& x = call.operand(0);
    if (!call.declared(0).is_complex()) invalid("its input is not complex");
    const auto part = [](const Term& bits) {
      return Term(TENON_OP_BITCAST, TENON_FLOAT32, {cast(bits, TENON_UINT32)});
    };
    return {
        {rule(part(x.value), part(operate(TENON_OP_SHIFT_RIGHT, x.value, part_bits))), x.order}};
  };
}

Operands transform_plane(const Call& call) {
  const Terms lengths = call.elements(1);
  if (lengths.size() != 2) invalid("it has {} lengths but needs 2", lengths.size());
  const Term x = call.unsqueeze(cast(call.real(0), TENON_FLOAT32), {-1});
  const Term rows = call.op("DFT", {x, lengths[1], -2}, {{"onesided", 1}});
  // Audio models transform one row at a time.
  const Term y = lengths[0].number() == 1.0 && known_dim(rows, -3) == 1
                     ? rows
                     : call.op("DFT", {rows, lengths[0], -3});
  return {join_parts(call.at(y, -1, 0), call.at(y, -1, 1))};
}

}  // namespace

void add_spectra(Converters& table) {
  table["COMPLEX_ABS"] = of_parts([](const Term& x, const Term& y) { return sqrt(x * x + y * y); });
  table["IMAG"] = of_parts([](const Term&, const Term& y) { return y; });
  table["REAL"] = of_parts([](const Term& x, const Term&) { return x; });
  table["RFFT2D"] = transform_plane;
}

}  // namespace tenon::core::tflite
