// A pointwise convolution and the depthwise one after it as one launch: the first two thirds of an
// inverted residual block, whose widest tensor then never reaches global memory.
#include <tenon/sdk/expression_source.hpp>

#include <algorithm>
#include <map>

#include "common/gpu/dense/kernels.hpp"
#include "common/gpu/dense/product.hpp"
#include "common/gpu/frame/variants.hpp"

namespace tenon::gpu {
namespace {

bool is_planar_conv(const sdk::Node& node) {
  if (node.op() != "Conv" || node.input(0).rank() != 4 || node.input(1).rank() != 4) return false;
  return std::ranges::all_of(node.input(1).dims(), [](int64_t size) { return size > 0; });
}

/// With at most an activation after it.
bool is_pointwise_conv(const sdk::Node& node) {
  if (!is_planar_conv(node)) return false;
  const sdk::Window window(node);
  const std::vector<int64_t> pads = node.attributes<int64_t>("pads");
  return node.attribute<int64_t>("group") == 1 &&
         sdk::product(node.input(1).dims().subspan(2)) == 1 && window.stride(0) == 1 &&
         window.stride(1) == 1 && std::ranges::count(pads, 0) == std::ssize(pads) &&
         sdk::expression_inputs(node.expression()).empty();
}

/// With one output channel for each input channel.
bool is_depthwise_conv(const sdk::Node& node) {
  return is_planar_conv(node) && node.input(1).dims()[1] == 1 &&
         node.input(1).dims()[0] == node.attribute<int64_t>("group");
}

/// Which input of the whole is an input of a part; none if it is absent or made inside.
std::optional<size_t> outer_input(const sdk::Node& whole, const sdk::Node& part, size_t input) {
  for (size_t i = 0; i < whole.input_count() && part.has_input(input); ++i) {
    if (whole.input(i).id() == part.input(input).id()) return i;
  }
  return std::nullopt;
}

/// A part's epilogue, or one that changes nothing, in terms of the inputs of the whole.
std::vector<tenon_instruction> outer_expression(const sdk::Node& whole, const sdk::Node& part) {
  std::vector<tenon_instruction> expression(part.expression().begin(), part.expression().end());
  if (expression.empty()) return {{TENON_OP_RESULT, part.output(0).dtype(), {-1, -1, -1}, {}}};
  for (tenon_instruction& instruction : expression) {
    if (instruction.opcode != TENON_OP_INPUT) continue;
    int64_t& input = instruction.immediate.integer;
    input = static_cast<int64_t>(outer_input(whole, part, static_cast<size_t>(input)).value_or(0));
  }
  return expression;
}

/// What one work-group holds; expansion.cl explains the parts.
struct Block {
  int64_t channels;
  int64_t run;
  int64_t items;

  int64_t pixels() const { return run * items; }
  std::string name() const { return sdk::text(channels, "x", pixels(), "/", run); }
};

/// Those that fit the device and can hold a whole window.
std::vector<Block> blocks_for(const sdk::Node& node, const Limits& limits) {
  const sdk::Dims taps = node.part(1).input(1).dims().subspan(2);
  const sdk::Window window(node.part(1));
  const auto span = [&](size_t axis) {
    return static_cast<double>(taps[axis] - 1) * static_cast<double>(window.dilation(axis)) + 1;
  };
  const int64_t line = node.part(0).input(1).dims()[1] + sdk::product(taps) + 1;
  std::vector<Block> blocks = {{4, 1, 64},  {8, 1, 64},   {16, 1, 64}, {4, 1, 256},
                               {8, 1, 256}, {16, 1, 256}, {8, 2, 128}, {16, 2, 128},
                               {8, 2, 256}, {16, 2, 256}, {8, 4, 256}};
  std::erase_if(blocks, [&](const Block& block) {
    return block.items > limits.group_size ||
           block.channels * (line + block.pixels()) * 4 > limits.local_bytes ||
           span(0) * span(1) > static_cast<double>(block.pixels());
  });
  return blocks;
}

/// How the output of one set of shapes is cut up for a block.
struct Cut {
  Block block;
  Extent tile;
  Extent tiles;
  int64_t pixels;  ///< of the input, under a tile
};

/// Into the fewest tiles whose input pixels a block can hold.
Cut cut_for(const Block& block, const Footprint& footprint) {
  const sdk::WindowAxis& x = footprint.axis(0);
  const sdk::WindowAxis& y = footprint.axis(1);
  const auto reach = [](const sdk::WindowAxis& axis, int64_t outputs) {
    return std::max<int64_t>(std::min(axis.input, (outputs - 1) * axis.stride + axis.span()), 1);
  };
  Cut best{block, {1, 1}, {x.output, y.output}, reach(x, 1) * reach(y, 1)};
  for (int64_t width = 1; width <= std::min(x.output, block.pixels()); ++width) {
    const int64_t rows = block.pixels() / reach(x, width);
    if (rows < reach(y, 1)) break;
    const int64_t height = rows >= y.input ? y.output : (rows - y.span()) / y.stride + 1;
    const Extent tiles{sdk::ceil_div(x.output, width), sdk::ceil_div(y.output, height)};
    if (tiles.volume() > best.tiles.volume()) continue;
    const Extent tile{sdk::ceil_div(x.output, tiles.x), sdk::ceil_div(y.output, tiles.y)};
    best = {block, tile, tiles, reach(x, tile.x) * reach(y, tile.y)};
  }
  return best;
}

int64_t group_count(const Cut& cut, sdk::Dims output) {
  return output[0] * sdk::ceil_div(output[1], cut.block.channels) * cut.tiles.volume();
}

/// The input channels that a work-item loads at once: a divisor of them all.
int64_t step_for(const Block& block, int64_t depth) {
  int64_t step = 32 / block.run;
  while (depth % step != 0) --step;
  return step;
}

/// In cycles of a compute unit with 128 lanes: the work of its groups, plus the time that one
/// work-item takes from start to end for each wave of them. The constants were fitted on an H100.
double estimate_cycles(const Cut& cut, sdk::Dims output, int64_t depth, int64_t taps,
                       const Limits& limits) {
  constexpr double load = 0.7;      // of 32 input elements
  constexpr double multiply = 2.2;  // of those by four channels' weights
  constexpr double tap = 7.4;       // of 32 outputs in four channels
  constexpr double multiply_latency = 18;
  constexpr double tap_latency = 62;
  constexpr double other_latency = 2000;
  constexpr double resident_items = 1024;

  const Block& block = cut.block;
  const int64_t quads = block.channels / 4;
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const int64_t loads = sdk::ceil_div(std::min(cut.pixels, block.items), 32) * block.run * depth;
  const double work = real(loads) * (load + real(quads) * multiply) +
                      real(sdk::ceil_div(cut.tile.volume(), 32) * quads * taps) * tap;
  const int64_t passes = sdk::ceil_div(cut.tile.volume() * quads, block.items);
  const double latency =
      real(depth * quads) * multiply_latency + real(passes * taps) * tap_latency + other_latency;
  const double turns = real(sdk::ceil_div(group_count(cut, output), limits.compute_units));
  return turns * work + std::max(1.0, turns * real(block.items) / resident_items) * latency;
}

/// From the fastest by estimate to the slowest.
std::vector<Cut> rank_cuts(const std::vector<Block>& blocks, const Footprint& footprint,
                           int64_t depth, sdk::Dims output, const Limits& limits) {
  const int64_t taps = footprint.axis(0).kernel * footprint.axis(1).kernel;
  std::vector<Cut> cuts;
  cuts.reserve(blocks.size());
  for (const Block& block : blocks) cuts.push_back(cut_for(block, footprint));
  std::ranges::stable_sort(
      cuts, {}, [&](const Cut& cut) { return estimate_cycles(cut, output, depth, taps, limits); });
  return cuts;
}

class Expansion : public Launcher {
 public:
  static constexpr const char* name = "Conv-pointwise-depthwise";

  static void find(const sdk::Graph& graph) {
    std::map<size_t, size_t> producers;
    for (size_t i = 0; i < graph.size(); ++i) {
      const sdk::Node node = graph.node(i);
      if (is_pointwise_conv(node)) producers[node.output(0).id()] = i;
      if (!is_depthwise_conv(node)) continue;
      const auto producer = producers.find(node.input(0).id());
      if (producer != producers.end()) graph.propose(std::array{producer->second, i});
    }
  }

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    const sdk::Node second = node.part(1);
    bool is_private = node.output_count() == 1 && node.output(0).id() == second.output(0).id();
    for (size_t i = 1; i < second.input_count(); ++i) {
      is_private = is_private && (!second.has_input(i) || outer_input(node, second, i));
    }
    if (!is_private) return offer.decline("the first result is needed elsewhere too");
    if (blocks_for(node, device.limits()).empty()) {
      return offer.decline("its weights or its window are too large for local memory");
    }
    // It reaches about half the rate of a plain product.
    const auto depth = static_cast<double>(node.part(0).input(1).dims()[1]);
    const double flops = 4 * depth * static_cast<double>(sdk::product(second.input(0).hint()));
    offer.set_cost(device.cost(flops, hint_bytes(node)));
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    constexpr size_t most_for_fast = 3;
    const Limits& limits = environment.device<Device>().limits();
    const sdk::Dims input = node.input(0).hint();
    const sdk::Dims output = node.output(0).hint();
    const sdk::Dims taps = node.part(1).input(1).dims().subspan(2);
    const Footprint footprint(sdk::Window(node.part(1)).resolve(input, output, taps));
    std::vector<std::string> names;
    for (const Cut& cut :
         rank_cuts(blocks_for(node, limits), footprint, input[1], output, limits)) {
      if (effort != TENON_TUNE_FAST || names.size() < most_for_fast)
        names.push_back(cut.block.name());
    }
    return names;
  }

  Expansion(const sdk::Node& node, const sdk::Environment& environment)
      : window_(node.part(1)),
        activation_(sdk::expression_function(outer_expression(node, node.part(0)), "activation")),
        epilogue_(outer_expression(node, node.part(1))),
        pointwise_(outer_input(node, node.part(0), 1).value_or(0)),
        first_bias_(outer_input(node, node.part(0), 2)),
        taps_(outer_input(node, node.part(1), 1).value_or(0)),
        second_bias_(outer_input(node, node.part(1), 2)),
        blocks_(blocks_for(node, environment.device<Device>().limits())) {
    if (const auto chosen = named_variant(blocks_, node, environment)) blocks_ = {*chosen};
  }

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::Dims output = context.output(0).dims();
    const Footprint footprint(
        window_.resolve(input.dims(), output, context.input(taps_).dims().subspan(2)));
    const Cut cut =
        rank_cuts(blocks_, footprint, input.dim(1), output, context.device<Device>().limits())
            .front();
    const Result result(context, epilogue_, 1, second_bias_);
    Source source = dense_source(context);
    result.add_code(source);
    footprint.add_code(source);
    source.dtype("T", input.dtype()).define("HAS_FIRST_BIAS", first_bias_.has_value());
    source.define("DEPTH", input.dim(1)).define("STEP", step_for(cut.block, input.dim(1)));
    source.define("CHANNELS", cut.block.channels).define("RUN", cut.block.run);
    source.define("ITEMS", cut.block.items).append(activation_).file("dense/expansion.cl");

    Launch launch(context, source, "expansion");
    launch.input(0).input(pointwise_);
    (first_bias_ ? launch.input(*first_bias_) : launch.absent()).input(taps_);
    footprint.add_argument(launch);
    launch.integer4(cut.tile.x, cut.tile.y, cut.tiles.x, cut.tiles.volume()).integer(output[1]);
    result.add_arguments(launch);
    launch.in_groups({group_count(cut, output)}, {cut.block.items});
    context.set_algorithm(cut.block.name());
    return launch;
  }

 private:
  sdk::Window window_;
  std::string activation_;
  Epilogue epilogue_;
  // The numbers of inputs.
  size_t pointwise_;
  std::optional<size_t> first_bias_;
  size_t taps_;
  std::optional<size_t> second_bias_;
  std::vector<Block> blocks_;
};

}  // namespace

void add_expansion(const Registry& registry) {
  registry.add_for_floats<Expansion>("Subgraph");
}

}  // namespace tenon::gpu
