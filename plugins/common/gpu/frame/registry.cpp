// The `accept` of every creator that a Registry adds.
#include "common/gpu/frame/registry.hpp"

#include <tenon/sdk/expression_source.hpp>

namespace tenon::gpu {
namespace {

/// OpenCL promises 1024 bytes of kernel parameters, and an expression's input takes 16 to 48 or so.
constexpr size_t most_expression_inputs = 20;

template <class Visitor>
void visit_operands(const sdk::Node& node, Visitor visitor) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) visitor(node.input(i));
  }
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (node.has_output(i)) visitor(node.output(i));
  }
}

/// Empty if the device can compute the node.
std::string refusal(const sdk::Node& node, const Limits& limits) {
  for (size_t i = 0; i < node.part_count(); ++i) {
    if (std::string reason = refusal(node.part(i), limits); !reason.empty()) return reason;
  }
  bool needs_float64 = false;
  visit_operands(node, [&](const sdk::Operand& operand) {
    needs_float64 = needs_float64 || operand.dtype() == TENON_FLOAT64;
  });
  if (needs_float64 && !limits.has_float64) return "the device has no float64";
  if (sdk::expression_inputs(node.expression()).size() > most_expression_inputs) {
    return sdk::text("the expression has more than ", most_expression_inputs, " inputs");
  }
  return sdk::expression_refusal(node.expression(), limits.has_float64);
}

}  // namespace

double hint_bytes(const sdk::Operand& operand) {
  auto bytes = static_cast<double>(sdk::byte_size(operand.dtype()));
  for (const int64_t dim : operand.hint()) bytes *= static_cast<double>(dim);
  return bytes;
}

double hint_bytes(const sdk::Node& node) {
  double total = 0;
  visit_operands(node, [&](const sdk::Operand& operand) { total += hint_bytes(operand); });
  return total;
}

void Registry::add(tenon_creator creator, const Terms& terms) const {
  creator.user_data = const_cast<Terms*>(&terms);
  creator.accept = accept;
  host_->add_creator(host_, backend_, &creator);
}

tenon_status Registry::accept(void* user_data, const tenon_node* raw_node,
                              const tenon_environment* environment, tenon_offer* raw_offer,
                              tenon_error* error) {
  const Terms& terms = *static_cast<const Terms*>(user_data);
  const Device& device = sdk::Environment(*environment).device<Device>();
  const sdk::Node node(*raw_node);
  sdk::Offer offer(*raw_offer, environment->thread_count);
  const tenon_status status = sdk::guard(error, [&] {
    const std::string reason = terms.only_moves_bytes ? "" : refusal(node, device.limits());
    if (!reason.empty()) return offer.decline(reason);
    offer.set_cost(device.cost(0, hint_bytes(node)));
    if (terms.consider != nullptr) terms.consider(node, offer, device);
  });
  if (status != TENON_OK || !offer.declined()) return status;
  return tenon_fail(error, TENON_ERROR_UNSUPPORTED, offer.refusal().c_str());
}

}  // namespace tenon::gpu
