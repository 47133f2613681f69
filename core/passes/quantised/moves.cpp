// Keeps values integer through the ops that only move or select them.
#include <algorithm>
#include <limits>

#include "core/ops/op.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/quantised/rules.hpp"

namespace tenon::core {
namespace {

/// Whether each element of the result is one of the inputs', chosen by position or by order.
bool only_selects(const Node& node) {
  if (node.is("Pool")) return node.attributes.string("kind") == "max" && node.outputs.size() == 1;
  if (node.is("Resize")) {
    return node.attributes.string("mode") == "nearest" &&
           node.attributes.string("coordinate_transformation_mode") != "tf_crop_and_resize";
  }
  return (node.op->regions && !node.is("UpdateCache")) || node.is("Gather");
}

size_t moved_input_count(const Node& node) {
  return node.is("Concat") ? node.inputs.size() : 1;
}

bool suits_moves(const Quantisation& quantisation) {
  return quantisation.is_per_tensor() && !sdk::is_narrow(quantisation.dtype);
}

ValuePtr integer_constant(const Quantisation& quantisation, int64_t number) {
  return make_constant(Tensor::of_integers(quantisation.dtype, {}, {&number, 1}));
}

/// The number that a Pad adds, if it is a constant.
std::optional<double> border_of(const Node& pad) {
  if (!pad.input(2)) return 0;
  if (!is_finite_constant(pad.inputs[2]) || pad.inputs[2]->constant()->count() != 1) {
    return std::nullopt;
  }
  return pad.inputs[2]->constant()->real(0);
}

void quantise_border(Node& pad, const Quantisation& quantisation) {
  const int64_t border = quantisation.nearest(border_of(pad).value_or(0));
  pad.inputs.resize(std::max<size_t>(pad.inputs.size(), 3));
  pad.inputs[2] = integer_constant(quantisation, border);
}

/// Dequantising keeps order. Along other axes than these, a search of floats is the faster.
void search_integers(Rewriter& rewriter, Node& search) {
  const std::optional<Quantised> source = before_dequantising(rewriter, search.inputs[0]);
  if (!source || !suits_moves(source->quantisation) || !source->integers->facts.ranked) return;
  const Shape& shape = source->integers->facts.shape;
  const size_t axis = normalise_axis(search.attributes.integer("axis"), shape.size());
  if (sdk::byte_size(source->quantisation.dtype) == 1 && shape[axis].known() &&
      (axis == 1 || axis + 1 == shape.size())) {
    search.inputs[0] = source->integers;
  }
}

/// The bounds of a Relu, or of a Clip that has them as constants.
std::optional<std::pair<double, double>> clamp_bounds(const Node& node) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (node.is("Relu")) return std::pair(0.0, infinity);
  if (!node.is("Clip")) return std::nullopt;
  const auto bound = [&](size_t i, double absent) -> std::optional<double> {
    return node.input(i) ? scalar_beside(node.inputs[i], node.inputs[0]) : absent;
  };
  const std::optional<double> low = bound(1, -infinity);
  const std::optional<double> high = bound(2, infinity);
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return std::pair(*low, *high);
}

/// Adds a value's quantised form, with the conversion as early in the graph as it can be.
class EarlyQuantiser {
 public:
  EarlyQuantiser(Rewriter& rewriter, Quantisation quantisation)
      : rewriter_(&rewriter), quantisation_(std::move(quantisation)) {}

  /// Null if the conversion can be no earlier than just after the value.
  ValuePtr earlier(const ValuePtr& value, int depth = most_depth) {
    const std::optional<Quantised> source = before_dequantising(*rewriter_, value);
    if (source && source->quantisation.matches(quantisation_)) return source->integers;
    const Node* found = rewriter_->producer(value);
    if (found == nullptr || depth == 0 || rewriter_->use_count(value) != 1 ||
        found->outputs.size() != 1) {
      return nullptr;
    }
    if (const auto bounds = clamp_bounds(*found)) return clamped(Node(*found), *bounds, depth);
    const bool keeps_count =
        is_one_of(*found, {"Concat", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"});
    const bool pads = found->is("Pad") && border_of(*found);
    return keeps_count || pads ? moved(*found, depth) : nullptr;
  }

 private:
  static constexpr int most_depth = 8;

  ValuePtr quantised(const ValuePtr& value, int depth) {
    const ValuePtr result = earlier(value, depth - 1);
    return result ? result : quantisation_.add_quantise(*rewriter_, value);
  }

  ValuePtr moved(Node move, int depth) {
    for (size_t i = 0; i < moved_input_count(move); ++i) {
      move.inputs[i] = quantised(move.inputs[i], depth);
    }
    if (move.is("Pad")) quantise_border(move, quantisation_);
    move.outputs = new_values(1);
    return rewriter_->add(std::move(move))[0];
  }

  /// Rounding keeps order, so it can come before a clamp; and saturation often is that clamp.
  ValuePtr clamped(const Node& clamp, std::pair<double, double> bounds, int depth) {
    constexpr double huge = std::numeric_limits<float>::max();
    ValuePtr integers = quantised(clamp.inputs[0], depth);
    const int64_t low = quantisation_.nearest(bounds.first);
    const int64_t high = quantisation_.nearest(bounds.second);
    if (low == quantisation_.nearest(-huge) && high == quantisation_.nearest(huge)) return integers;
    rewriter_->set_origin(clamp.name, clamp.sources);
    return rewriter_->add("Clip", {integers, integer_constant(quantisation_, low),
                                   integer_constant(quantisation_, high)});
  }

  Rewriter* rewriter_;
  Quantisation quantisation_;
};

}  // namespace

Replacement move_integers(Rewriter& rewriter, Node& node) {
  if (node.op->reads_only_shapes) {
    const Node* source = rewriter.producer(node.inputs[0], "DequantizeLinear");
    if (source != nullptr) node.inputs[0] = source->inputs[0];
    return std::nullopt;
  }
  if (node.is("ArgReduce")) search_integers(rewriter, node);
  if (!only_selects(node)) return std::nullopt;
  const std::optional<Quantised> first = before_dequantising(rewriter, node.input(0));
  if (!first || !suits_moves(first->quantisation)) return std::nullopt;
  Node move = node;
  for (size_t i = 0; i < moved_input_count(node); ++i) {
    const std::optional<Quantised> source = before_dequantising(rewriter, node.inputs[i]);
    if (!source || !source->quantisation.matches(first->quantisation)) return std::nullopt;
    move.inputs[i] = source->integers;
  }
  if (node.is("Pad")) {
    if (node.input(2) && !is_filled_with(node.inputs[2], 0)) return std::nullopt;
    quantise_border(move, first->quantisation);
  }
  move.outputs = new_values(node.outputs.size());
  Values results = rewriter.add(std::move(move));
  rewriter.set_origin(node.name, "DequantizeLinear");
  for (ValuePtr& result : results) result = first->quantisation.add_dequantise(rewriter, result);
  return results;
}

Replacement quantise_earlier(Rewriter& rewriter, Node& node) {
  const std::optional<Quantisation> quantisation =
      node.is("QuantizeLinear") ? Quantisation::of(node) : std::nullopt;
  if (!quantisation || !suits_moves(*quantisation)) return std::nullopt;
  const ValuePtr result = EarlyQuantiser(rewriter, *quantisation).earlier(node.inputs[0]);
  return result ? Replacement(Values{result}) : std::nullopt;
}

}  // namespace tenon::core
