// Cases for Subgraph kernels: the blocks that real networks are made of.
#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// A value, and the size of its channel or feature axis.
struct Features {
  Value value;
  int64_t width;
};

class Block {
 public:
  explicit Block(Draft& draft) : draft_(&draft), dtype_(draft.dtype(Domain::floats)) {
    draft.magnitude = 2;
  }

  Features image(int64_t channels) {
    Draft& draft = *draft_;
    const Shape shape = {draft.batch(), channels, draft.extent(3, 12, 28), draft.extent(3, 12, 28)};
    return {draft.input(dtype_, shape), channels};
  }

  Features tokens() { return tokens(draft_->size(6, 40, 128)); }

  Features tokens(int64_t width) {
    Draft& draft = *draft_;
    return {draft.input(dtype_, {draft.or_empty(draft.extent(1, 20, 128)), width}), width};
  }

  Features conv(const Features& x, int64_t channels, int64_t side, int64_t stride = 1,
                int64_t groups = 1) {
    const int64_t inputs = x.width / groups;
    const Values operands = {
        x.value, draft_->weights(dtype_, {channels, inputs, side, side}, inputs * side * side),
        draft_->weights(dtype_, {channels})};
    const OnnxAttributes attributes = {
        {"pads", Integers(4, side / 2)}, {"strides", Integers(2, stride)}, {"group", groups}};
    return inner(draft_->node("Conv", operands, attributes), channels);
  }

  Features linear(const Features& x, int64_t width) {
    if (!draft_->chance(0.5)) {
      const Values operands = {x.value, draft_->weights(dtype_, {width, x.width}, x.width),
                               draft_->weights(dtype_, {width})};
      return inner(draft_->node("Gemm", operands, {{"transB", 1}}), width);
    }
    const Value product =
        draft_->node("MatMul", {x.value, draft_->weights(dtype_, {x.width, width}, x.width)});
    if (draft_->chance(0.2)) return inner(product, width);
    return inner(draft_->node("Add", {product, draft_->weights(dtype_, {width})}), width);
  }

  Features activated(const Features& x) {
    return draft_->chance(0.2) ? x : inner(activate(*draft_, x.value), x.width);
  }

  Features apply(std::string_view op, const Features& x, const Value& other = {},
                 const OnnxAttributes& attributes = {}) {
    return inner(draft_->node(op, {x.value, other}, attributes), x.width);
  }

  void finish(const Features& result) {
    std::erase_if(draft_->outputs,
                  [&](const Value& each) { return each.name == result.value.name; });
    draft_->outputs.push_back(result.value);
  }

 private:
  /// Now and then a value inside a block is needed outside it too.
  Features inner(const Value& value, int64_t width) {
    if (draft_->chance(0.04)) draft_->outputs.push_back(value);
    return {value, width};
  }

  Draft* draft_;
  tenon_dtype dtype_;
};

void write_inverted_residual(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  const Features x = block.image(draft.size(1, 24, 24));
  const int64_t stride = draft.pick({1, 1, 2});
  Features y = draft.chance(0.25) ? x : block.activated(block.conv(x, draft.size(2, 50, 96), 1));
  y = block.activated(block.conv(y, y.width, draft.pick({3, 3, 5}), stride, y.width));
  if (!draft.chance(0.2)) y = block.conv(y, x.width, 1);
  const bool adds = stride == 1 && y.width == x.width && !draft.chance(0.3);
  block.finish(adds ? block.apply("Add", y, x.value) : y);
}

void write_stem(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  const Features x = block.image(draft.pick({3, 1, 17}));
  const int64_t channels = draft.size(1, 35, 64);
  const Features y = block.activated(block.conv(x, channels, 3, draft.pick({1, 2})));
  const OnnxAttributes window = {
      {"kernel_shape", Integers{3, 3}}, {"strides", Integers{2, 2}}, {"pads", Integers(4, 1)}};
  block.finish(block.apply(draft.pick({"MaxPool", "AveragePool"}), y, {}, window));
}

void write_residual(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  const Features x = block.image(draft.size(1, 20, 32));
  const Features y = block.activated(block.conv(x, draft.size(1, 20, 32), 3));
  block.finish(block.activated(block.apply("Add", block.conv(y, x.width, 3), x.value)));
}

void write_squeeze_and_excite(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  Features x = block.image(draft.size(2, 40, 96));
  if (!draft.chance(0.4)) x = block.activated(block.conv(x, x.width, 3, 1, x.width));
  const Features mean = block.apply("GlobalAveragePool", x);
  const Features squeezed = block.activated(block.conv(mean, draft.size(1, 8, 24), 1));
  const Features gates = block.apply("Sigmoid", block.conv(squeezed, x.width, 1));
  const Features scaled = block.apply("Mul", x, gates.value);
  block.finish(block.conv(scaled, draft.size(1, 35, 40), 1));
}

void write_shuffle(Draft& draft, const std::string& /*op*/) {
  const tenon_dtype dtype = draft.dtype(Domain::any);
  const int64_t groups = draft.pick({2, 3});
  const int64_t width = draft.size(1, 25, 58);
  const int64_t side = draft.size(1, 7, 28);
  Values parts(static_cast<size_t>(groups));
  const Shape shape = {draft.extent(1, 3, 1), width, side, side + 1};
  for (Value& part : parts) part = draft.input(dtype, shape);
  Value y = draft.node("Concat", parts, {{"axis", 1}});
  y = draft.node("Reshape", {y, draft.integers({0, groups, width, side, side + 1})});
  y = draft.node("Transpose", {y}, {{"perm", Integers{0, 2, 1, 3, 4}}});
  y = draft.node("Reshape", {y, draft.integers({0, groups * width, side, side + 1})});
  draft.is_exact = true;
  draft.outputs = {y};
  if (draft.chance(0.5)) return;
  draft.outputs = draft.node_with_outputs(
      "Split", {y, draft.integers({width, (groups - 1) * width})}, {{"axis", 1}}, {dtype, dtype});
}

void write_perceptron(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  const Features x = block.tokens();
  Features y = block.activated(block.linear(x, draft.size(1, 50, 256)));
  if (!draft.chance(0.3)) y = block.linear(y, x.width);
  block.finish(draft.chance(0.3) ? block.apply("Softmax", y) : y);
}

void write_transformer_layer(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  const Features x = block.tokens();
  const Features normal =
      block.apply("LayerNormalization", x, draft.weights(x.value.dtype, {x.width}));
  const Features keys = block.apply("Transpose", block.linear(normal, x.width));
  Features scores = block.apply("MatMul", block.linear(normal, x.width), keys.value);
  scores = block.apply("Mul", scores, draft.scalar(x.value.dtype, 0.125));
  const Features weights = block.apply("Softmax", scores);
  const Features mixed = block.apply("MatMul", weights, block.linear(normal, x.width).value);
  block.finish(block.apply("Add", mixed, x.value));
}

/// Most often of a width that fills whole vectors, as in real models.
void write_residual_norm(Draft& draft, const std::string& /*op*/) {
  Block block(draft);
  const int64_t width = draft.chance(0.2) ? draft.size(6, 40, 128) : 8 * draft.size(1, 40, 96);
  const Features x = block.tokens(width);
  const tenon_dtype dtype = x.value.dtype;
  const Value addend =
      draft.chance(0.4) ? draft.weights(dtype, {width}) : block.apply("Softmax", x).value;
  const Features sum = block.apply("Add", x, addend);
  if (draft.chance(0.4)) block.finish(sum);
  block.finish(draft.chance(0.3)
                   ? block.apply("Softmax", sum)
                   : block.apply("LayerNormalization", sum, draft.weights(dtype, {width})));
}

}  // namespace

void add_network_generators(Generators& all) {
  for (const auto write :
       {write_inverted_residual, write_squeeze_and_excite, write_perceptron, write_stem,
        write_residual, write_shuffle, write_transformer_layer, write_residual_norm}) {
    all.push_back({"", "Subgraph", write});
  }
}

}  // namespace tenon::cli
