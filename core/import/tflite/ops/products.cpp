// FULLY_CONNECTED and BATCH_MATMUL.
#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

/// Input 0 times input 1, plus a bias that may be absent.
Term multiply(const Call& call, const Term& x, bool transposes_b, const Term& bias) {
  const Term weight = product_weights(call, 1, 0);
  const Term stored = call.operand(1).value;
  if (!stored.facts().constant || call.rank(1) != 2 || !call.declared(1).quantisation()) {
    const Term y = call.matmul(x, weight, transposes_b);
    return bias.present() ? call.op("Add", {y, bias}) : y;
  }
  // LiteRT rounds floats that meet integer weights, so the model was judged with that error.
  const bool is_dynamic = sdk::is_float(call.operand(0).value.dtype());
  return call.op("Linear", {x, weight, bias},
                 {{"transpose_b", transposes_b}, {"rounding", is_dynamic ? "free" : "none"}});
}

Operands fully_connected(const Call& call) {
  const schema::Dense& options = or_defaults(call.entry().options_as_dense());
  if (options.is_shuffled()) unsupported("its weights are shuffled");
  const Term depth = call.dim(call.with_rank(call.stored(1), 2, "the weight"), 1);
  Term x = call.real(0);
  if (!options.keeps_rank()) x = call.reshape(x, {-1, depth});
  return {activate(call, multiply(call, x, true, call.bias(2, 0, 1)), options.activation())};
}

Operands batch_matmul(const Call& call) {
  const schema::Product& options = or_defaults(call.entry().options_as_product());
  Order order = file_order(call.rank(0));
  if (order.size() < 2 || call.rank(1) < 2) invalid("each factor must have two axes or more");
  if (options.transposes_a()) std::swap(order[order.size() - 2], order.back());
  return {multiply(call, call.real(0, order), options.transposes_b(), Term())};
}

}  // namespace

void refuse_unsigned_weights(const Term& weights) {
  if (weights.dtype() != TENON_UINT8) return;
  unsupported("it computes floats from uint8 weights; convert the model again");
}

Term product_weights(const Call& call, size_t i, size_t x, const Order& wanted) {
  if (sdk::is_float(call.operand(x).value.dtype())) refuse_unsigned_weights(call.operand(i).value);
  return call.weights(i, wanted);
}

void add_products(Converters& table) {
  table["BATCH_MATMUL"] = batch_matmul;
  table["FULLY_CONNECTED"] = fully_connected;
}

}  // namespace tenon::core::tflite
