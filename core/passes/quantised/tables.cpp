// Keeps a quantised table as integers, and dequantises only the rows that a Gather takes from it.
#include "core/ops/composite/lowering.hpp"
#include "core/passes/quantised/rules.hpp"

namespace tenon::core {
namespace {

/// The 8-bit dtype that holds the integers of a narrow one; any other stays.
DType byte_dtype(DType dtype) {
  if (!sdk::is_narrow(dtype)) return dtype;
  return dtype == TENON_INT4 || dtype == TENON_INT2 ? TENON_INT8 : TENON_UINT8;
}

/// Rows of a constant matrix, in its byte_dtype. Each row of it is a whole number of bytes.
Term gather_integers(const Lowering& g, const ValuePtr& table, const Term& indices) {
  const DType dtype = table->dtype();
  if (!sdk::is_narrow(dtype)) return g.gather(table, 0, indices);
  const auto bits = static_cast<int64_t>(sdk::dtype_info(dtype).bits);
  const Dims& dims = table->constant()->dims();
  const Term bytes = make_constant(
      Tensor::reinterpreted(table->constant(), TENON_UINT8, {dims[0], dims[1] * bits / 8, 1}));
  Dims shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  const Term places = make_constant(Tensor::of_integers(TENON_UINT8, {std::ssize(shifts)}, shifts));
  Term codes =
      operate(TENON_OP_SHIFT_RIGHT, g.gather(bytes, 0, indices), places) & ((1 << bits) - 1);
  if (byte_dtype(dtype) == TENON_INT8) {
    const int sign = 1 << (bits - 1);
    codes = cast(operate(TENON_OP_XOR, codes, sign), TENON_INT8) - sign;
  }
  return g.reshape(codes, {g.shape(indices), dims[1]});
}

}  // namespace

Replacement gather_before_dequantising(Rewriter& rewriter, Node& node) {
  if (!node.is("Gather")) return std::nullopt;
  const std::optional<Quantised> table = before_dequantising(rewriter, node.inputs[0]);
  if (!table || !table->integers->constant() || table->integers->facts.rank() != 2 ||
      normalise_axis(node.attributes.integer("axis"), 2) != 0) {
    return std::nullopt;
  }
  const Quantisation& quantisation = table->quantisation;
  const Dims dims = table->integers->constant()->dims();
  const bool is_blocked = quantisation.block_size != 0;
  const auto bits = static_cast<int64_t>(sdk::dtype_info(quantisation.dtype).bits);
  if (dims[1] == 0 || dims[1] * bits % 8 != 0 || (is_blocked && quantisation.axis == 0)) {
    return std::nullopt;
  }

  const Lowering g(rewriter, node);
  const Term indices = node.inputs[1];
  // A row with one scale is one block.
  const bool is_per_row = !quantisation.is_per_tensor() && quantisation.axis == 0;
  const auto of_rows = [&](Term parameter) {
    if (!parameter.present()) return parameter;
    const bool is_shared = parameter.facts().constant->count() == 1;
    if (sdk::is_narrow(parameter.dtype())) {
      parameter = g.op("Cast", {parameter}, {{"to", byte_dtype(parameter.dtype())}});
    }
    if (is_shared || (!is_per_row && !is_blocked)) return parameter;
    return g.gather(g.reshape(parameter, {dims[0], -1}), 0, indices);
  };
  const Terms operands = {gather_integers(g, table->integers, indices),
                          of_rows(quantisation.scales), of_rows(quantisation.zero_points)};
  const int64_t block = is_per_row ? dims[1] : quantisation.block_size;
  return Values{g.op("DequantizeLinear", operands, {{"axis", -1}, {"block_size", block}}).value()};
}

}  // namespace tenon::core
