// Folds a border of zeros into the Conv that reads it. No pool can take one: MaxPool's own padding
// is not zero, and AveragePool's may not count.
#include "core/ops/quantisation.hpp"
#include "core/ops/rule_context.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// What a Pad adds before each spatial axis and then after each, if it adds nothing but `zero`.
std::optional<Dims> spatial_border(const Node& pad, double zero) {
  const Facts& input = pad.inputs[0]->facts;
  const bool is_zero = pad.input(2) ? is_filled_with(pad.input(2), zero) : zero == 0;
  if (!is_zero || pad.attributes.string("mode") != "constant" || input.shape.size() < 3) {
    return std::nullopt;
  }
  const std::optional<Dims> pads = constant_integers(pad.inputs[1]);
  const std::optional<Dims> axes = constant_integers(pad.input(3));
  if (!pads || (pad.input(3) && !axes) || !pad.outputs[0]->facts.ranked) return std::nullopt;

  const size_t count = pads->size() / 2;
  const size_t spatial_rank = input.rank() - 2;
  Dims border(2 * spatial_rank);
  for (size_t i = 0; i < pads->size(); ++i) {
    const int64_t amount = (*pads)[i];
    const size_t axis = axes ? normalise_axis((*axes)[i % count], input.rank()) : i % count;
    if (amount == 0) continue;
    if (amount < 0 || amount > INT16_MAX || axis < 2) return std::nullopt;
    border[i / count * spatial_rank + axis - 2] = amount;
  }
  return border;
}

/// What stands for zero in a Conv's input, if one number does.
std::optional<double> input_zero(const Node& conv) {
  if (!conv.quantised || !conv.quantised->inputs[0]) return 0;
  const Quantisation& input = *conv.quantised->inputs[0];
  if (!input.is_per_tensor()) return std::nullopt;
  return static_cast<double>(input.zero_point());
}

}  // namespace

Replacement fold_zero_pad(Rewriter& rewriter, Node& node) {
  if (!node.is("Conv")) return std::nullopt;
  const Node* pad = rewriter.producer(node.inputs[0], "Pad");
  const std::string& automatic = node.attributes.string("auto_pad");
  if (pad == nullptr || (automatic != "NOTSET" && automatic != "VALID")) return std::nullopt;
  const std::optional<double> zero = input_zero(node);
  std::optional<Dims> border = zero ? spatial_border(*pad, *zero) : std::nullopt;
  if (!border) return std::nullopt;
  const Dims& own = node.attributes.integers("pads");
  if (automatic == "NOTSET" && !own.empty()) {
    if (own.size() != border->size()) return std::nullopt;
    for (size_t i = 0; i < own.size(); ++i) (*border)[i] = (Dim(own[i]) + (*border)[i]).value();
  }
  node.inputs[0] = pad->inputs[0];
  node.attributes.set({"pads", std::move(*border)});
  node.attributes.set({"auto_pad", "NOTSET"});
  node.sources = pad->sources + "+" + node.sources;
  return std::nullopt;
}

}  // namespace tenon::core
