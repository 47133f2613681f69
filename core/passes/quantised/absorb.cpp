// Makes a float op and the conversions around it one quantised node.
#include "core/ops/op.hpp"
#include "core/passes/quantised/rules.hpp"

namespace tenon::core {
namespace {

bool can_be_quantised(const Node& node) {
  const Op& op = *node.op;
  return op.shapes && !op.regions && !op.run_by_core && !op.custom && !op.random &&
         !op.data_dependent && !node.quantised && node.outputs.size() == 1 &&
         node.expression.empty() && !op.takes_narrow;
}

/// Gives the node the integers behind its inputs. Returns whether every variable float had some.
bool read_integers(Rewriter& rewriter, Node& node, QuantisedOperands& operands) {
  bool is_complete = true;
  for (ValuePtr& input : node.inputs) {
    std::optional<Quantisation>& quantisation = operands.inputs.emplace_back();
    if (std::optional<Quantised> source = before_dequantising(rewriter, input)) {
      input = source->integers;
      quantisation = source->quantisation;
    } else if (input && !input->constant() && sdk::is_float(input->dtype())) {
      is_complete = false;
    }
  }
  return is_complete;
}

}  // namespace

Replacement absorb_quantise(Rewriter& rewriter, Node& node) {
  if (!node.is("QuantizeLinear")) return std::nullopt;
  const Node* producer = rewriter.producer(node.inputs[0]);
  QuantisedOperands operands{.output = Quantisation::of(node)};
  if (!operands.output || producer == nullptr || !can_be_quantised(*producer) ||
      rewriter.use_count(node.inputs[0]) != 1) {
    return std::nullopt;
  }
  Node whole = *producer;
  if (!read_integers(rewriter, whole, operands) || operands.inputs.empty() ||
      whole.inputs == producer->inputs) {
    return std::nullopt;
  }
  whole.outputs = node.outputs;
  whole.quantised = std::make_shared<const QuantisedOperands>(std::move(operands));
  node = std::move(whole);
  return std::nullopt;
}

/// A product is worth running on integers even if its result stays float.
Replacement absorb_dequantised_weight(Rewriter& rewriter, Node& node) {
  if (node.quantised || !(node.is("Linear") || node.is("Conv"))) return std::nullopt;
  const std::optional<Quantised> weight = before_dequantising(rewriter, node.inputs[1]);
  if (!weight || !weight->integers->constant()) return std::nullopt;
  if (node.is("Conv") && !before_dequantising(rewriter, node.inputs[0])) return std::nullopt;
  QuantisedOperands operands;
  read_integers(rewriter, node, operands);
  node.quantised = std::make_shared<const QuantisedOperands>(std::move(operands));
  return std::nullopt;
}

}  // namespace tenon::core
