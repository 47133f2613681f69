// RotaryEmbedding, which turns pairs of a head's features by angles that depend on their position.
#include "core/ops/composite/heads.hpp"
#include "core/ops/composite/list.hpp"

namespace tenon::core {
namespace {

void rotary_types(RuleContext& context) {
  context.require_float(0);
  context.require_same_dtype({0, 1, 2});
  context.require_dtype(3, {TENON_INT64, TENON_INT32});
}

/// The features of a head that are turned.
Dim rotated_count(const Attributes& attributes, Dim size) {
  const int64_t asked = attributes.integer("rotary_embedding_dim");
  const Dim rotated = asked == 0 ? size : asked;
  if (asked < 0 || asked > size.value_or(asked) || rotated.value_or(0) % 2 != 0) {
    invalid("it rotates {} features; that must be even and at most the head size", rotated.value());
  }
  return rotated;
}

void rotary_shapes(RuleContext& context) {
  const bool packed = context.rank(0) == 3;
  const Shape& x = context.shape(0, packed ? 3 : 4, "the input");
  const Dim size =
      packed ? head_size(x[2], count_attribute(context.attributes(), "num_heads"), "the input")
             : x[3];
  const Dim pairs = floor_div(rotated_count(context.attributes(), size), 2);
  const Shape tokens = {x[0], x[packed ? 1 : 2]};
  if (context.has_input(3)) {
    require_broadcasts_to(context.shape(3, 2, "position_ids"), tokens, "position_ids");
    require_shape(context.input(1), {Dim::unknown(), pairs}, "cos_cache");
    require_shape(context.input(2), context.shape(1), "sin_cache");
  } else {
    for (const auto& [input, role] : {std::pair(1, "cos_cache"), std::pair(2, "sin_cache")}) {
      require_shape(context.input(input), {Dim::unknown(), Dim::unknown(), pairs}, role);
      require_broadcasts_to(context.shape(input), {tokens[0], tokens[1], pairs}, role);
    }
  }
  context.set_shape(0, x);
}

/// cos_cache or sin_cache as [batch, length, pairs].
Term rotary_table(const Lowering& g, size_t i, Dim pairs, std::string_view role) {
  const Term cache = g.input_like(i, 0, role);
  if (!g.input(3).present()) {
    return g.with_shape(cache, {Dim::unknown(), Dim::unknown(), pairs}, role);
  }
  const Term positions = g.with_rank(g.index_input(3, "position_ids"), 2, "position_ids");
  return g.gather(g.with_shape(cache, {Dim::unknown(), pairs}, role), 0, positions);
}

Terms lower_rotary_embedding(const Lowering& g) {
  const Attributes& attributes = g.attributes();
  const Term input = g.input(0, Domain::floats, "the input");
  const bool packed = is_packed(g, "num_heads");
  const Term x = packed
                     ? split_heads(g, input, count_attribute(attributes, "num_heads"), "the input")
                     : g.with_rank(input, 4, "the input");
  const int64_t asked = attributes.integer("rotary_embedding_dim");
  const Dim size = known_dim(x, 3);
  const Dim rotated = rotated_count(attributes, size);
  const Dims head_axis = {packed ? 2 : 1};
  const Dim pairs = floor_div(rotated, 2);
  const Term cosine = widen(g.unsqueeze(rotary_table(g, 1, pairs, "cos_cache"), head_axis));
  const Term sine = widen(g.unsqueeze(rotary_table(g, 2, pairs, "sin_cache"), head_axis));

  const Term end = asked == 0 ? g.dim(x, 3) : asked;
  const bool interleaved = attributes.flag("interleaved");
  const Term a = widen(interleaved ? g.slice(x, 3, 0, end, 2) : g.slice(x, 3, 0, end / 2));
  const Term b = widen(interleaved ? g.slice(x, 3, 1, end, 2) : g.slice(x, 3, end / 2, end));
  Terms parts = {cast(a * cosine - b * sine, x.dtype()), cast(a * sine + b * cosine, x.dtype())};
  if (interleaved) parts = {g.reshape(g.stack(parts, 4), {g.shape(x, 0, 3), end})};
  if (rotated != size) parts.push_back(g.slice(x, 3, end));
  return {g.reshape(g.concat(parts, 3), {g.shape(input)})};
}

}  // namespace

void add_rotary_ops(Ops& ops) {
  ops.push_back({.name = "RotaryEmbedding",
                 .inputs = {3, 4},
                 .defaults = {{"interleaved", 0}, {"rotary_embedding_dim", 0}},
                 .other_attributes = {"num_heads"},
                 .types = rotary_types,
                 .shapes = rotary_shapes,
                 .lower = lowering(lower_rotary_embedding)});
}

}  // namespace tenon::core
