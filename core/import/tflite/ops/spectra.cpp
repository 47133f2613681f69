// The Fourier transform, and the operators that move its complex results or take them apart.
#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

Converter of_parts(Term (*rule)(const Term& real, const Term& imaginary)) {
  return [rule](const Call& call) -> Operands {
    if (call.operands().empty() || !call.operands()[0].imaginary.present()) {
      invalid("its input is not complex");
    }
    const Operand& x = call.operands()[0];
    return {{rule(x.value, x.imaginary), x.order}};
  };
}

/// The call with one part of each complex input.
Call with_part(const Call& call, Term Operand::* part) {
  Operands inputs = call.operands();
  for (Operand& input : inputs) {
    if (input.imaginary.present()) input = {input.*part, input.order};
  }
  return call.with_operands(std::move(inputs));
}

/// For an operator that does to each part what it does to real numbers.
Converter part_by_part(Converter convert) {
  return [convert = std::move(convert)](const Call& call) {
    if (call.output_count() == 0 || !call.declared_output(0).is_complex()) return convert(call);
    Operands results = convert(with_part(call, &Operand::value));
    const Operands imaginary = convert(with_part(call, &Operand::imaginary));
    for (size_t i = 0; i < results.size(); ++i) results[i].imaginary = imaginary[i].value;
    return results;
  };
}

/// For one that reads only the real part.
Converter of_real_part(Converter convert) {
  return [convert = std::move(convert)](const Call& call) {
    return convert(with_part(call, &Operand::value));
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
  Operand bins(call.at(y, -1, 0));
  bins.imaginary = call.at(y, -1, 1);
  return {bins};
}

}  // namespace

void add_spectra(Converters& table) {
  table["COMPLEX_ABS"] = of_parts([](const Term& x, const Term& y) { return sqrt(x * x + y * y); });
  table["IMAG"] = of_parts([](const Term&, const Term& y) { return y; });
  table["REAL"] = of_parts([](const Term& x, const Term&) { return x; });
  table["RFFT2D"] = transform_plane;
  for (const char* name : {"CAST", "SHAPE"}) table[name] = of_real_part(table.at(name));
  for (const char* name : {"BROADCAST_TO", "CONCATENATION", "EXPAND_DIMS", "GATHER", "PACK", "PAD",
                           "RESHAPE", "REVERSE_V2", "SLICE", "SPLIT", "SPLIT_V", "SQUEEZE",
                           "STRIDED_SLICE", "TILE", "TRANSPOSE", "UNPACK"}) {
    table[name] = part_by_part(table.at(name));
  }
}

}  // namespace tenon::core::tflite
