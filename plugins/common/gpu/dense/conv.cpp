// Conv and ConvTranspose. As products, their rows are channels and their columns are pixels.
#include <limits>

#include "common/gpu/dense/kernels.hpp"
#include "common/gpu/dense/product.hpp"
#include "common/gpu/dense/winograd.hpp"
#include "common/gpu/frame/variants.hpp"

namespace tenon::gpu {
namespace {

constexpr size_t bias_input = 2;

/// The product at an op's shapes, and the layout of its weights.
struct Lowering {
  ProductShape shape;
  PackedFactor::Layout weights;
};

Lowering lower_conv(sdk::Dims input, sdk::Dims weights, sdk::Dims output, int64_t groups) {
  const int64_t rows = weights[0] / groups;
  const int64_t depth = sdk::product(weights.subspan(1));
  const int64_t pixels = sdk::product(output.subspan(2));
  const bool gathers = depth != weights[1] || pixels != sdk::product(input.subspan(2));
  return {{output[0] * groups, rows, pixels, depth, gathers}, {groups, rows, depth, false}};
}

/// Each input pixel gives a value for every output channel and tap.
Lowering lower_transposed(sdk::Dims input, sdk::Dims weights, sdk::Dims /*output*/,
                          int64_t groups) {
  const int64_t rows = sdk::product(weights.subspan(1));
  const int64_t depth = weights[0] / groups;
  return {{input[0] * groups, rows, sdk::product(input.subspan(2)), depth},
          {groups, rows, depth, true}};
}

Lowering lower_hints(const sdk::Node& node) {
  const auto lower = node.op() == "Conv" ? lower_conv : lower_transposed;
  return lower(node.input(0).hint(), node.input(1).hint(), node.output(0).hint(),
               node.attribute<int64_t>("group"));
}

/// The terms that every convolution shares. False if it has declined.
bool consider_convolution(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
  const int32_t rank = node.input(1).rank();
  const auto has_rank = [&](const sdk::Operand& operand) {
    return std::ssize(operand.hint()) == rank;
  };
  if (rank < 3 || rank > 5 || !has_rank(node.input(0)) || !has_rank(node.output(0))) {
    offer.decline("takes one to three spatial axes, whose number is known");
    return false;
  }
  if (device.reserves_convolution(node)) {
    offer.decline("the options name another algorithm");
    return false;
  }
  offer.set_cost(device.cost(lower_hints(node).shape.flops(), hint_bytes(node)));
  return true;
}

/// What Conv and ConvTranspose keep to run as a product.
class Convolution : public Launcher {
 public:
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    if (consider_convolution(node, offer, device) && node.input(1).is_constant())
      offer.will_pack(1);
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    std::vector<std::string> names;
    list_recipes(names, {}, lower_hints(node).shape, node.input(1).is_constant(),
                 environment.device<Device>().limits(), effort);
    return names;
  }

 protected:
  Convolution(const sdk::Node& node, const sdk::Environment& environment, const Recipe& recipe)
      : window_(node), groups_(node.attribute<int64_t>("group")), recipe_(recipe), epilogue_(node) {
    if (recipe.winograd_patch != 0) {
      weights_ = winograd_weights(node, environment, recipe);
    } else if (node.input(1).is_constant()) {
      weights_.emplace(environment, node, 1, lower_hints(node).weights, recipe.uses_image);
    }
  }

  /// The weights times input 0, read as a matrix of channels by pixels.
  Product product(const sdk::ResizeContext& context, const Lowering& lowering) const {
    const auto& [shape, layout] = lowering;
    const sdk::Tensor input = context.input(0);
    const Factor pixels{Factor::Place::input,
                        0,
                        {{{shape.batches, input.count() / shape.batches}}, 1, shape.columns}};
    Factor weights{Factor::Place::input,
                   1,
                   {{{input.dim(0), 0}, {groups_, shape.rows * shape.depth}},
                    layout.is_depth_major ? 1 : shape.depth,
                    layout.is_depth_major ? shape.rows : 1}};
    if (weights_) weights = Factor::packed(*weights_, shape.batches);
    return {shape, input.dtype(), weights, pixels, groups_};
  }

  sdk::Window window_;
  int64_t groups_;
  Recipe recipe_;
  Epilogue epilogue_;
  std::optional<PackedFactor> weights_;
};

class Conv : public Convolution {
 public:
  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    std::vector<std::string> names = Convolution::candidates(node, environment, effort);
    const Device& device = environment.device<Device>();
    const double margin = effort == TENON_TUNE_FAST ? 1.2 : 3;
    for (const int patch : {2, 4}) {
      if (winograd_ratio(node, device, patch) > margin) continue;
      list_recipes(names, {.winograd_patch = patch}, winograd_hint(node, patch), true,
                   device.limits(), effort);
    }
    return names;
  }

  Conv(const sdk::Node& node, const sdk::Environment& environment)
      : Convolution(node, environment, choose_recipe(node, environment)) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Dims input = context.input(0).dims();
    const sdk::Dims weights = context.input(1).dims();
    const sdk::Dims output = context.output(0).dims();
    const Footprint footprint(window_.resolve(input, output, weights.subspan(2)));
    const Result result(context, epilogue_, 1, bias_input);
    if (recipe_.winograd_patch != 0) {
      return winograd_launches(context, footprint, *weights_, result, recipe_);
    }
    Product conv = product(context, lower_conv(input, weights, output, groups_));
    if (!footprint.is_pointwise()) {
      conv.b.place = Factor::Place::windows;
      conv.footprint = &footprint;
    }
    Launches launches;
    add_product(launches, context, conv, result, recipe_);
    return launches;
  }

 private:
  static ProductShape winograd_hint(const sdk::Node& node, int patch) {
    return winograd_shape(node.output(0).hint(), node.input(1).hint()[1], patch);
  }

  /// Winograd's estimated time as a share of the direct product's.
  static double winograd_ratio(const sdk::Node& node, const Device& device, int patch) {
    // With fewer channels the transforms cost more than they save.
    constexpr int64_t least_channels = 16;
    const sdk::Dims weights = node.input(1).hint();
    if (!suits_winograd(node) || std::min(weights[0], weights[1]) < least_channels) {
      return std::numeric_limits<double>::infinity();
    }
    const auto time = [&](const ProductShape& shape) {
      return rank_tilings(shape, device.limits()).front().nanoseconds;
    };
    const ProductShape shape = winograd_hint(node, patch);
    const auto transform = [&](int64_t channels) {
      return device.cost(0, 8 * static_cast<double>(shape.batches * channels * shape.columns));
    };
    return (transform(shape.depth) + time(shape) + transform(shape.rows)) /
           std::max(time(lower_hints(node).shape), 1.0);
  }

  static Recipe choose_recipe(const sdk::Node& node, const sdk::Environment& environment) {
    Recipe recipe = Recipe::of(node, environment);
    if (!suits_winograd(node)) {
      recipe.winograd_patch = 0;
    } else if (!recipe.tiling && recipe.winograd_patch == 0) {
      const double small = winograd_ratio(node, environment.device<Device>(), 2);
      const double large = winograd_ratio(node, environment.device<Device>(), 4);
      if (std::min(small, large) < 1) recipe.winograd_patch = small < large ? 2 : 4;
    }
    return recipe;
  }
};

class ConvTranspose : public Convolution {
 public:
  ConvTranspose(const sdk::Node& node, const sdk::Environment& environment)
      : Convolution(node, environment, Recipe::of(node, environment).without_winograd()),
        output_padding_(node.attributes<int64_t>("output_padding")),
        has_output_shape_(!node.attributes<int64_t>("output_shape").empty()) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Dims input = context.input(0).dims();
    const sdk::Dims weights = context.input(1).dims();
    const sdk::Dims output = context.output(0).dims();
    const Lowering lowering = lower_transposed(input, weights, output, groups_);
    const ProductShape& shape = lowering.shape;
    const size_t taps = reserve_floats(context, shape.batches * shape.rows * shape.columns);
    Launches launches;
    add_product(launches, context, product(context, lowering), Result(context, taps), recipe_);

    const Footprint footprint(window_.resolve_transposed(input, output, weights.subspan(2),
                                                         output_padding_, has_output_shape_));
    const Result result(context, epilogue_, 1, bias_input);
    Source source = dense_source(context);
    result.add_code(source);
    footprint.add_code(source);
    Launch& launch = launches.add({context, source.file("dense/overlap_taps.cl"), "overlap_taps"});
    footprint.add_argument(launch.scratch(taps));
    launch.integers({sdk::product(output), output[1]}).over(sdk::product(output));
    result.add_arguments(launch);
    return launches;
  }

 private:
  std::vector<int64_t> output_padding_;
  bool has_output_shape_;
};

class Depthwise : public Tunable<1, 2, 4> {
 public:
  static constexpr const char* name = "Conv-depthwise";
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    if (!consider_convolution(node, offer, device)) return;
    if (node.input(1).dims()[1] != 1 || node.attribute<int64_t>("group") == 1) {
      offer.decline("takes several groups of one input channel");
    }
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    if (effort == TENON_TUNE_FAST) return names_of<Share>({{1}, {2}, {4}});
    return Tunable::candidates(node, environment, effort);
  }

  Depthwise(const sdk::Node& node, const sdk::Environment& environment)
      : Tunable(node, environment), window_(node), epilogue_(node) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::Tensor output = context.output(0);
    const Footprint footprint(
        window_.resolve(input.dims(), output.dims(), context.input(1).dims().subspan(2)));
    const Result result(context, epilogue_, 1, bias_input);
    const Share chosen =
        share(context, likely_share(output.count(), context.device<Device>().limits()));
    Source source = dense_source(context);
    result.add_code(source);
    footprint.add_code(source);
    source.dtype("T", input.dtype()).define("RUN", chosen.run).file("dense/depthwise.cl");

    Launch launch(context, source, "depthwise");
    const int64_t items =
        output.count() / output.dim(-1) * sdk::ceil_div(output.dim(-1), chosen.run);
    footprint.add_argument(launch.input(0).input(1));
    launch.integers({items, output.dim(1), output.dim(1) / input.dim(1)});
    result.add_arguments(launch);
    launch.over(items, chosen.items);
    context.set_algorithm(chosen.name());
    return launch;
  }

 private:
  /// Runs save loads, but only pay once every compute unit is full.
  static Share likely_share(int64_t outputs, const Limits& limits) {
    return {outputs > 2048 * limits.compute_units ? 4 : 1};
  }

  sdk::Window window_;
  Epilogue epilogue_;
};

}  // namespace

void add_convolutions(const Registry& registry) {
  registry.add_for_floats<Conv>("Conv");
  registry.add_for_floats<Depthwise>("Conv", TENON_FORMAT_PLAIN, 1);
  registry.add_for_floats<ConvTranspose>("ConvTranspose");
}

}  // namespace tenon::gpu
