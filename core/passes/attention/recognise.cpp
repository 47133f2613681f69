// Recognises ScaledAttention at the product of its weights and values.
#include <algorithm>

#include "core/passes/attention/weights.hpp"
#include "core/passes/rules.hpp"
#include "core/passes/transposes.hpp"

namespace tenon::core {
namespace {

const Shape& shape_of(const ValuePtr& value) {
  return value->facts.shape;
}

/// Input 0 of the node that made a value, if that is one of these ops; else null.
ValuePtr read_by(Rewriter& rewriter, const ValuePtr& value,
                 std::initializer_list<std::string_view> ops) {
  const Node* node = value ? rewriter.producer(value) : nullptr;
  return node != nullptr && is_one_of(*node, ops) ? node->inputs[0] : nullptr;
}

/// From [..., size, keys] to [..., keys, size]. PyTorch swaps the two with the others merged.
ValuePtr unswapped_keys(Rewriter& rewriter, const ValuePtr& swapped) {
  Shape shape = shape_of(swapped);
  std::swap(shape.back(), shape.end()[-2]);
  const ValuePtr merged_swapped = read_by(rewriter, swapped, {"Reshape"});
  const ValuePtr merged = read_by(rewriter, merged_swapped, {"Transpose"});
  ValuePtr keys = read_by(rewriter, merged, {"Reshape"});
  if (keys && shape_of(keys) == shape && shape_of(merged).size() == 3 &&
      std::equal(shape.end() - 2, shape.end(), shape_of(merged).end() - 2) &&
      order_of(*rewriter.producer(merged_swapped)) == Dims{0, 2, 1}) {
    return keys;
  }
  return add_transpose(rewriter, swapped, shape.size() == 3 ? Dims{0, 2, 1} : Dims{0, 1, 3, 2});
}

/// Keys or values whose heads are each repeated for a group of queries: an Unsqueeze, an Expand to
/// [batch, groups, repeats, keys, size], and a Reshape that merges the two.
class Repetition {
 public:
  static std::optional<Repetition> match(Rewriter& rewriter, const ValuePtr& value) {
    const ValuePtr repeated = read_by(rewriter, value, {"Reshape"});
    const ValuePtr spaced = read_by(rewriter, repeated, {"Expand"});
    const ValuePtr groups = read_by(rewriter, spaced, {"Unsqueeze", "Reshape"});
    if (!groups || shape_of(groups).size() != 4 || shape_of(repeated).size() != 5) return {};
    const Shape& from = shape_of(groups);
    const Shape& wide = shape_of(repeated);
    const Shape& to = shape_of(value);
    const ValuePtr request = rewriter.producer(repeated)->inputs[1];
    const Shape asked = request->facts.integers().value_or(Shape());
    const Shape merged = rewriter.producer(value)->inputs[1]->facts.integers().value_or(Shape());
    // An Expand gives at least what it is asked for, so a Reshape to that succeeds only if it is
    // so.
    const auto stays = [&](size_t before, size_t after) {
      return wide[before] == to[after] ||
             (asked.size() == 5 && merged.size() == 4 && asked[before] == merged[after]);
    };
    const bool fits = from[1].known() && wide[1] == from[1] && wide[4] == from[3] &&
                      shape_of(spaced) == Shape{from[0], from[1], 1, from[2], from[3]} &&
                      to[1] == from[1] * wide[2] && to[3] == from[3] && stays(0, 0) && stays(3, 2);
    if (!fits || (wide[3] != from[2] && asked.size() != 5)) return {};
    return Repetition(groups, wide[3] == from[2] ? nullptr : request);
  }

  Dim group_count() const { return shape_of(groups_)[1]; }

  /// The groups, with as many keys as the repeated heads have.
  ValuePtr undone(Rewriter& rewriter) const {
    if (!request_) return groups_;
    const Values last_two = {request_, Builder::integers({3}), Builder::integers({5})};
    return rewriter.add("Expand", {groups_, rewriter.add("Slice", last_two)});
  }

 private:
  Repetition(ValuePtr groups, ValuePtr request)
      : groups_(std::move(groups)), request_(std::move(request)) {}

  ValuePtr groups_;
  ValuePtr request_;  // the Expand's, unless that is known to leave the keys as they are
};

ValuePtr with_new_axes(Rewriter& rewriter, const ValuePtr& value, const Dims& axes) {
  return rewriter.add("Unsqueeze", {value, Builder::integers(axes)});
}

/// From [batch * heads, length, size] to [batch, heads, length, size].
ValuePtr with_heads(Rewriter& rewriter, const ValuePtr& value, int64_t heads) {
  if (heads == 0) return with_new_axes(rewriter, value, {1});
  const ValuePtr matrix = rewriter.add("Shape", {value}, {{"start", 1}});
  const ValuePtr shape =
      rewriter.add("Concat", {Builder::integers({-1, heads}), matrix}, {{"axis", 0}});
  return rewriter.add("Reshape", {value, shape});
}

ValuePtr without_heads(Rewriter& rewriter, const ValuePtr& value, int64_t heads) {
  if (heads == 0) return rewriter.add("Squeeze", {value, Builder::integers({1})});
  const ValuePtr matrix = rewriter.add("Shape", {value}, {{"start", 2}});
  const ValuePtr shape = rewriter.add("Concat", {Builder::integers({-1}), matrix}, {{"axis", 0}});
  return rewriter.add("Reshape", {value, shape});
}

/// Broadcasts one axis of a value against another's, unless that is known to change nothing.
void match_axis(Rewriter& rewriter, ValuePtr& value, const ValuePtr& other, int64_t axis) {
  const auto index = static_cast<size_t>(axis);
  const Shape own = {shape_of(value)[index]};
  if (rewriter.workspace().broadcaster.broadcast(own, {shape_of(other)[index]}) == own) return;
  const ValuePtr length = rewriter.add("Shape", {other}, {{"start", axis}, {"end", axis + 1}});
  const ValuePtr ones = Builder::integers(Dims(3 - index, 1));
  const ValuePtr shape = rewriter.add("Concat", {length, ones}, {{"axis", 0}});
  value = rewriter.add("Expand", {value, shape});
}

struct AttentionInputs {
  /// Gives each the rank 4, from that of the products.
  void separate_heads(Rewriter& rewriter, int64_t heads) {
    const bool lacks_heads = shape_of(q).size() == 3;
    const size_t mask_rank = lacks_heads && heads == 0 ? 3 : 4;
    while (mask && shape_of(mask).size() < mask_rank) mask = with_new_axes(rewriter, mask, {0});
    if (!lacks_heads) return;
    for (ValuePtr* value : {&q, &k, &v}) *value = with_heads(rewriter, *value, heads);
    if (mask && heads == 0) mask = with_heads(rewriter, mask, 0);
  }

  /// Leaves as many heads of keys as of values, and for each as many heads of queries.
  void group_heads(Rewriter& rewriter) {
    match_axis(rewriter, k, v, 1);
    match_axis(rewriter, v, k, 1);
    match_axis(rewriter, q, k, 1);
    if (mask) match_axis(rewriter, q, mask, 1);
    const std::optional<Repetition> keys = Repetition::match(rewriter, k);
    const std::optional<Repetition> values = Repetition::match(rewriter, v);
    if (!keys || !values || keys->group_count() != values->group_count()) return;
    match_axis(rewriter, q, k, 0);
    match_axis(rewriter, q, v, 0);
    k = keys->undone(rewriter);
    v = values->undone(rewriter);
  }

  /// The products and the mask broadcast one another, and ScaledAttention broadcasts only to Q.
  void broadcast(Rewriter& rewriter) {
    for (const ValuePtr& other : {k, v, mask}) {
      if (other) match_axis(rewriter, q, other, 0);
    }
    if (mask) match_axis(rewriter, q, mask, 2);
  }

  ValuePtr q;
  ValuePtr k;
  ValuePtr v;
  ValuePtr mask;
};

/// PyTorch promotes the 16-bit scores that meet a float32 mask, and then the values to match.
ValuePtr unpromoted_values(Rewriter& rewriter, const ValuePtr& values, DType dtype) {
  const ValuePtr narrow = read_by(rewriter, values, {"Cast"});
  return narrow && narrow->dtype() == dtype && values->dtype() == TENON_FLOAT32 ? narrow : values;
}

/// Whether the operands have one dtype and one rank.
bool suits_attention(const AttentionWeights& weights, const ValuePtr& values,
                     const Shape& weights_shape) {
  const Shape& q = shape_of(weights.queries);
  const Shape& k = shape_of(weights.keys);
  const Shape& v = shape_of(values);
  const DType dtype = values->dtype();
  if (dtype == TENON_FLOAT64 || weights.queries->dtype() != dtype) return false;
  if (k.size() != q.size() || v.size() != q.size() || weights_shape.size() != q.size())
    return false;
  if (conflict(k.back(), v.end()[-2])) return false;
  if (q.size() == 3) return weights.heads == 0 || (q[0] == k[0] && q[0] == v[0]);
  return q.size() == 4 && weights_shape[1] != 0;
}

}  // namespace

Replacement recognise_attention(Rewriter& rewriter, Node& node) {
  if (!node.is("MatMul") || node.attributes.flag("transpose_b")) return std::nullopt;
  std::optional<AttentionWeights> weights = match_weights(rewriter, node.inputs[0]);
  if (!weights) return std::nullopt;
  const ValuePtr values = unpromoted_values(rewriter, node.inputs[1], weights->queries->dtype());
  if (!suits_attention(*weights, values, shape_of(node.inputs[0]))) return std::nullopt;
  rewriter.set_origin(node.name, "Attention");
  AttentionInputs inputs{weights->queries, weights->keys, values};
  double scale = weights->scale * peel_factor(rewriter, inputs.q) * peel_factor(rewriter, inputs.k);
  inputs.k = unswapped_keys(rewriter, inputs.k);
  scale *= peel_factor(rewriter, inputs.k);
  inputs.mask = add_mask(rewriter, *weights);
  inputs.separate_heads(rewriter, weights->heads);
  inputs.group_heads(rewriter);
  inputs.broadcast(rewriter);

  const ValuePtr attended =
      rewriter.add("ScaledAttention", {inputs.q, inputs.k, inputs.v, inputs.mask},
                   {{"scale", scale}, {"softcap", weights->softcap}});
  ValuePtr result = add_transpose(rewriter, attended, {0, 2, 1, 3});
  if (weights->product_shape.size() == 3) result = without_heads(rewriter, result, weights->heads);
  if (values == node.inputs[1]) return Values{result};
  return Values{rewriter.add("Cast", {result}, {{"to", node.inputs[1]->dtype()}})};
}

}  // namespace tenon::core
