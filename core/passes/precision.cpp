// Inserts the Casts for a lower precision.
#include "core/passes/precision.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <unordered_set>

#include "core/ops/infer.hpp"
#include "core/ops/op.hpp"
#include "core/passes/rewriter.hpp"

namespace tenon::core {
namespace {

/// Its fourth input is a mask. One with a cache is left out, or every run would cast all of that.
bool is_attention(const Node& node) {
  return is_one_of(node, {"ScaledAttention", "Attention"}) && node.outputs.size() == 1 &&
         node.inputs.size() <= 4;
}

bool is_dense(const Node& node) {
  return is_one_of(node, {"Conv", "ConvTranspose", "MatMul", "Gemm"}) || is_attention(node);
}

/// Its results are a few standard deviations, whatever it is given.
bool is_norm(const Node& node) {
  return is_one_of(node, {"LayerNormalization", "RMSNormalization"});
}

/// It has no sum to speed up, and it is how rotary embeddings make angles of positions, which need
/// all their digits.
bool is_outer_product(const Node& node) {
  if (!node.is("MatMul")) return false;
  const Shape& a = node.inputs[0]->facts.shape;
  const Shape& b = node.inputs[1]->facts.shape;
  return (!a.empty() && a.back() == 1) ||
         (b.size() >= 2 && b.end()[node.attributes.flag("transpose_b") ? -1 : -2] == 1);
}

constexpr double largest_half = 65504;
constexpr double moderate_size = 1024;

struct SizeRange {
  float smallest = std::numeric_limits<float>::infinity();
  float largest = 0;
};

SizeRange sizes_in(const Tensor& constant) {
  SizeRange range;
  for (size_t i = 0, count = constant.count(); i < count; ++i) {
    float element = 0;  // a mapped weight may not be aligned
    std::memcpy(&element, constant.data() + i * sizeof element, sizeof element);
    range.smallest = std::min(range.smallest, std::abs(element));
    range.largest = std::max(range.largest, std::abs(element));
  }
  return range;
}

/// Far enough inside float16's range that one more operation will not leave it.
bool is_moderate(const Tensor& constant) {
  const double size = sizes_in(constant).largest;
  return size <= moderate_size && (constant.count() != 1 || size == 0 || size >= 1 / moderate_size);
}

/// Its results are about as large as its operands.
bool keeps_range(const Node& node) {
  if (node.is("Mul")) return node.inputs[0] != node.inputs[1];
  if (node.is("Div")) {
    const TensorPtr& divisor = node.inputs[1]->constant();
    return divisor && sizes_in(*divisor).smallest >= 1 / moderate_size;
  }
  if (is_one_of(node, {"Pool", "Reduce"})) {
    const std::string& kind = node.attributes.string("kind");
    return kind == "max" || kind == "min" || kind == "average" || kind == "mean";
  }
  return node.op->regions ||
         is_one_of(node, {"Add", "Sub", "Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "Tanh",
                          "HardSigmoid", "HardSwish", "Swish", "Gelu", "Softmax", "Resize"});
}

bool is_float_data(const Node& node, size_t input) {
  const bool is_shaping = input < 64 && ((node.op->shaping_inputs >> input) & 1) != 0;
  const bool is_mask = is_attention(node) && input == 3;
  return node.inputs[input] && node.inputs[input]->dtype() == TENON_FLOAT32 && !is_shaping &&
         !is_mask;
}

using ValueSet = std::unordered_set<ValuePtr>;

/// Adds the values on the way from each product to a softmax. There one infinity would turn a whole
/// line into NaN, however ordinary the right answer is.
void find_logits(const Graph& graph, ValueSet& logits) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const Graph& body : node->bodies) find_logits(body, logits);
    const bool is_bounded = is_norm(*node) || is_one_of(*node, {"Sigmoid", "Tanh", "HardSigmoid"});
    const bool makes_logits = std::any_of(node->outputs.begin(), node->outputs.end(),
                                          [&](const ValuePtr& v) { return logits.contains(v); });
    if (is_one_of(*node, {"Softmax", "SoftmaxCrossEntropyLoss"}) ||
        (makes_logits && !is_dense(*node) && !is_bounded)) {
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (is_float_data(*node, i) && !node->inputs[i]->constant()) logits.insert(node->inputs[i]);
      }
    }
  }
}

/// Every narrow result is followed by a Cast to float32, which later nodes look through; those that
/// nothing reads in the end are dropped.
class Narrower {
 public:
  Narrower(Rewriter& rewriter, DType dtype, const ValueSet& logits)
      : rewriter_(&rewriter), dtype_(dtype), logits_(&logits) {}

  std::optional<Values> rewrite(Node& node) {
    if (node.op->reads_only_shapes) {
      if (ValuePtr narrow = narrow_origin(node.inputs[0])) node.inputs[0] = std::move(narrow);
    }
    if (node.outputs[0]->dtype() != TENON_FLOAT32) return std::nullopt;
    if (logits_->contains(node.outputs[0]) || is_outer_product(node)) return std::nullopt;
    const bool is_simple_norm = is_norm(node) && node.outputs.size() == 1;
    if (is_dense(node) ? fits_narrow(node)
                       : ((keeps_range(node) || is_simple_norm) && reads_narrow(node))) {
      return add_narrow(node);
    }
    if (!is_simple_norm) return std::nullopt;
    // What follows a norm is narrow again, so that one wide operand does not widen all the rest.
    Node norm = node;
    norm.outputs = new_values(1);
    return Values{cast(cast(rewriter_->add(std::move(norm))[0], dtype_), TENON_FLOAT32)};
  }

 private:
  ValuePtr cast(const ValuePtr& value, DType to) {
    return rewriter_->add("Cast", {value}, {{"to", to}});
  }

  /// Null unless the value is a narrow one that was widened.
  ValuePtr narrow_origin(const ValuePtr& value) {
    const Node* widening = rewriter_->producer(value, "Cast");
    const bool is_widened = widening != nullptr && value->dtype() == TENON_FLOAT32 &&
                            widening->inputs[0]->dtype() == dtype_;
    return is_widened ? widening->inputs[0] : nullptr;
  }

  /// The third operand of a product is added, so it may be a mask.
  bool fits_narrow(const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValuePtr& input = node.inputs[i];
      if (!is_float_data(node, i)) continue;
      const bool is_added = i == 2 && !is_attention(node);
      if (input->constant() ? sizes_in(*input->constant()).largest > largest_half
                            : is_added && !narrow_origin(input)) {
        return false;
      }
    }
    return true;
  }

  bool reads_narrow(const Node& node) {
    bool any = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_float_data(node, i)) continue;
      const ValuePtr& input = node.inputs[i];
      // A constant may have been repeated for each item of a batch, as a class token is.
      const Node* repeat = rewriter_->producer(input, "Expand");
      const auto& constant = (repeat != nullptr ? repeat->inputs[0] : input)->constant();
      if (constant ? !is_moderate(*constant) : !narrow_origin(input)) return false;
      any = any || !constant;
    }
    return any;
  }

  Values add_narrow(const Node& node) {
    Node narrow = node;
    for (ValuePtr& output : narrow.outputs) output = output ? std::make_shared<Value>() : nullptr;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_float_data(node, i)) continue;
      const ValuePtr origin = narrow_origin(node.inputs[i]);
      narrow.inputs[i] = origin ? origin : cast(node.inputs[i], dtype_);
    }
    Values results = rewriter_->add(std::move(narrow));
    for (ValuePtr& result : results) {
      if (result && result->dtype() == dtype_) result = cast(result, TENON_FLOAT32);
    }
    return results;
  }

  Rewriter* rewriter_;
  DType dtype_;
  const ValueSet* logits_;
};

}  // namespace

void allow_rounding(Graph& graph, DType dtype) {
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) allow_rounding(body, dtype);
    if (is_one_of(node, {"Conv", "MatMul", "Gemm"}) && node.outputs[0]->dtype() == TENON_FLOAT32 &&
        !is_outer_product(node)) {
      node.attributes.set({"round_to", dtype});
    }
  }
}

void lower_precision(Graph& graph, Workspace& workspace, DType dtype) {
  ValueSet logits;
  // bfloat16 has the range of float32.
  if (dtype == TENON_FLOAT16) find_logits(graph, logits);
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) {
    return Narrower(rewriter, dtype, logits).rewrite(node);
  });
  // Nodes that were made anew have new symbols, which the rest must share for fusion to see
  // through.
  infer(graph, workspace);
}

}  // namespace tenon::core
