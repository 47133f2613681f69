// Elementwise for every dtype, plain and channels-last, in accesses of 16 bytes.
#include <tenon/sdk/expression_source.hpp>

#include <algorithm>

#include "common/gpu/frame/epilogue.hpp"
#include "cuda/kernels/divisor.hpp"
#include "cuda/kernels/kernels.hpp"

namespace tenon::cuda {
namespace {

/// As elementwise.cu has it.
struct BroadcastAxis {
  Divisor span;
  Divisor size;
  int64_t stride;
};

/// An input, and how it lies along the output.
struct Broadcast {
  Broadcast(const sdk::ResizeContext& context, size_t input)
      : number(input),
        dtype(context.input(input).dtype()),
        walk(gpu::walk_of(context.input(input), context.output(0))) {
    if (walk.empty()) walk.push_back({.size = 1, .stride = 0, .span = context.output(0).count()});
    is_whole = is_run() && context.input(input).is_dense() &&
               walk.back().size == context.output(0).count();
  }

  bool is_run() const { return walk.back().span == 1 && walk.back().stride == 1; }

  /// A member of elementwise.cu's Spread.
  const char* spread(int64_t width) const {
    if (is_whole) return "whole";
    if (walk.back().stride == 0 || walk.back().span % width == 0) return "same";
    return is_run() && walk.back().size % width == 0 ? "run" : "apart";
  }

  size_t number;
  tenon_dtype dtype;
  std::vector<gpu::WalkAxis> walk;
  bool is_whole = false;
};

/// The narrowest dtype that is streamed gets 16 bytes, unless the widest would get over 32.
int64_t width_for(const sdk::Tensor& output, const std::vector<Broadcast>& inputs) {
  constexpr int64_t least_for_packs = 1 << 12;
  if (output.count() < least_for_packs) return 1;
  size_t narrowest = sdk::byte_size(output.dtype());
  size_t widest = narrowest;
  for (const Broadcast& input : inputs) {
    if (!input.is_run()) continue;
    narrowest = std::min(narrowest, sdk::byte_size(input.dtype));
    widest = std::max(widest, sdk::byte_size(input.dtype));
  }
  return static_cast<int64_t>(std::min(16 / narrowest, 32 / widest));
}

void define_operands(gpu::Source& source, const std::vector<Broadcast>& inputs, int64_t width) {
  std::string parameters;
  std::string fetches;
  std::string lanes;
  for (const Broadcast& input : inputs) {
    const std::string name = sdk::text("x", input.number);
    const std::string_view tag = gpu::dtype_tag(input.dtype);
    parameters += sdk::text(", INPUT(", tag, ", ", name, "), List<BroadcastAxis, ",
                            input.walk.size(), "> ", name, "_axes");
    fetches +=
        sdk::text("const auto ", name, "_pack = fetch<Spread::", input.spread(width), ", width>(",
                  name, " + ", name, "_offset / sizeof(*", name, "), ", name, "_axes, first); ");
    lanes += sdk::text(", LOAD(", tag, ", ", name, "_pack.lanes, i)");
  }
  source.define("OPERAND_PARAMETERS", parameters).define("FETCH_OPERANDS(width, first)", fetches);
  source.define("OPERAND_LANES(i)", lanes);
}

class Elementwise : public gpu::Launcher {
 public:
  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& /*device*/) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      offer.allow_in_place(i);
      if (offer.format() != TENON_FORMAT_PLAIN && node.input(i).rank() == node.output(0).rank()) {
        offer.set_input_format(i, offer.format());
      } else {
        offer.allow_strides(i);
      }
    }
  }

  explicit Elementwise(const sdk::Node& node)
      : expression_(node.expression().begin(), node.expression().end()) {}

  gpu::Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    std::vector<Broadcast> inputs;
    for (const auto& [number, dtype] : sdk::expression_inputs(expression_)) {
      inputs.emplace_back(context, number);
    }
    const int64_t width = width_for(output, inputs);
    gpu::Source source = gpu::wide_source();
    source.dtype("T", output.dtype()).define("WIDTH", width);
    source.define("HAS_TAIL", output.count() % width != 0);
    source.append(sdk::expression_function(expression_, "expression"));
    define_operands(source, inputs, width);

    gpu::Launch launch(context, with_kernel(source, "elementwise.cu"), "elementwise");
    launch.output(0).index(output.count()).over(sdk::ceil_div(output.count(), width), block_size);
    for (const Broadcast& input : inputs) {
      std::vector<BroadcastAxis> axes;
      for (const gpu::WalkAxis& axis : input.walk) {
        axes.push_back({Divisor(axis.span), Divisor(axis.size), axis.stride});
      }
      pass_list(launch.input(input.number), axes);
    }
    return launch;
  }

 private:
  std::vector<tenon_instruction> expression_;
};

}  // namespace

void add_elementwise(const gpu::Registry& registry) {
  for (const tenon_format format : {TENON_FORMAT_PLAIN, TENON_FORMAT_CHANNELS_LAST}) {
    registry.add<Elementwise>("Elementwise", TENON_DTYPE_ANY, format);
  }
}

}  // namespace tenon::cuda
