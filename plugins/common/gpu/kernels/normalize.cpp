// Softmax, LayerNormalization and RMSNormalization. The 16-bit floats are computed in float32.
#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/kernels/kernels.hpp"
#include "common/gpu/kernels/teams.hpp"

namespace tenon::gpu {
namespace {

class Softmax : public TeamWork {
 public:
  static void consider(const sdk::Node& /*node*/, sdk::Offer& offer, const Device& /*device*/) {
    offer.allow_in_place(0);
  }

  Softmax(const sdk::Node& node, const sdk::Environment& environment)
      : TeamWork(node, environment),
        axis_(node.attribute<int64_t>("axis")),
        is_log_(node.attribute<bool>("log")) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const Teams teams = teams_for(context);
    Launch launch(context, teams.source(input.dtype()).file("kernels/softmax.cl"), "softmax");
    teams.form(launch.input(0).output(0).integer(is_log_), {input.dims(), axis_});
    return launch;
  }

 private:
  int64_t axis_;
  bool is_log_;
};

/// result * scale + bias, with whichever of the two the node has.
std::vector<tenon_instruction> scale_and_bias(const sdk::Node& node) {
  const tenon_dtype dtype = node.output(0).dtype();
  std::vector<tenon_instruction> expression = {{TENON_OP_RESULT, dtype, {-1, -1, -1}, {}}};
  for (const int64_t input : {1, 2}) {
    if (!node.has_input(static_cast<size_t>(input))) continue;
    const auto next = static_cast<int32_t>(expression.size());
    expression.push_back({TENON_OP_INPUT, dtype, {-1, -1, -1}, {input}});
    expression.push_back(
        {input == 1 ? TENON_OP_MUL : TENON_OP_ADD, dtype, {next - 1, next, -1}, {}});
  }
  return expression;
}

class Normalization : public TeamWork {
 public:
  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& /*device*/) {
    if (node.input(0).dtype() != node.output(0).dtype()) {
      return offer.decline("the input and the scale differ in dtype");
    }
    if (node.attribute<tenon_dtype>("stash_type") == TENON_FLOAT64) {
      return offer.decline("stash_type asks for float64");
    }
    offer.allow_in_place(0);
  }

  Normalization(const sdk::Node& node, const sdk::Environment& environment)
      : TeamWork(node, environment),
        subtracts_mean_(node.op() == "LayerNormalization"),
        axis_(node.attribute<int64_t>("axis")),
        epsilon_(node.attribute<float>("epsilon")),
        stash_(node.attribute<tenon_dtype>("stash_type")),
        affine_(scale_and_bias(node)) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::AroundAxis shape(input.dims(), axis_);
    const int64_t size = shape.size * shape.inner;
    const Splice splice =
        size == input.dim(-1) ? affine_.splice(context, -1) : affine_.splice(context);
    const Teams teams = teams_for(context);
    Source source = teams.source(input.dtype());
    source.dtype("STASH", stash_).define("SUBTRACTS_MEAN", subtracts_mean_).append(splice.code());
    Launch launch(context, source.file("kernels/normalize.cl"), "normalize_rows");
    launch.input(0).output(0).output(1).output(2);
    launch.value(std::array<int32_t, 2>{context.has_output(1), context.has_output(2)});
    teams.form(launch.value(epsilon_), shape.outer, size, 1);
    splice.add_arguments(launch);
    return launch;
  }

 private:
  bool subtracts_mean_;
  int64_t axis_;
  float epsilon_;
  tenon_dtype stash_;
  Epilogue affine_;
};

}  // namespace

void add_normalizations(const Registry& registry) {
  registry.add<Softmax>("Softmax");
  registry.add_for_floats<Normalization>("LayerNormalization");
  registry.add_for_floats<Normalization>("RMSNormalization");
}

}  // namespace tenon::gpu
