// Reads the attributes of depthwise convolutions and pools.
#include "bolt/layers/window_layer.hpp"

#include "bolt/layers/convolution.hpp"
#include "bolt/planning/estimate.hpp"
#include "common/expression/program.hpp"

namespace tenon::bolt {
namespace {

/// Each output's taps are walked one by one, those in the padding too.
constexpr int64_t longest_window = 1 << 16;

std::string pool_refusal(const sdk::Node& node) {
  const auto kernel = node.attributes<int64_t>("kernel_shape");
  if (node.input(0).dtype() != TENON_FLOAT32) return "needs a float32 input";
  if (kernel.empty() || kernel.size() > 2) return "needs one or two spatial axes";
  if (node.input(0).rank() != std::ssize(kernel) + 2) return "needs an input of known rank";
  if (node.attribute<std::string>("kind") == "lp") return "has no Lp pooling";
  if (node.has_output(1)) return "gives no indices";
  const auto pads = node.attributes<int64_t>("pads");
  const sdk::Window window(node);
  const bool pads_itself = node.attribute<std::string>("auto_pad").starts_with("SAME");
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    if (kernel[axis] > longest_window) return "its window is too long";
    const int64_t pad = pads.empty() ? 0 : std::max(pads[axis], pads[axis + kernel.size()]);
    const bool may_miss = window.dilation(axis) > 1 && (pad > 0 || pads_itself);
    if (pad >= kernel[axis] || may_miss) return "a window might hold padding alone";
  }
  return node.expression().empty() ? "" : common::expression_refusal(node.expression());
}

}  // namespace

std::string WindowLayer::refusal(const sdk::Node& node) {
  if (node.op() == "Pool") return pool_refusal(node);
  if (node.op() != "Conv") return "is neither Conv nor Pool";
  if (std::string why = Convolution::refusal(node); !why.empty()) return why;
  return Convolution(node).is_depthwise() ? "" : "is not depthwise";
}

WindowLayer::WindowLayer(const sdk::Node& node) : window_(node) {
  if (node.op() == "Conv") {
    kernel_.assign(node.input(1).dims().begin() + 2, node.input(1).dims().end());
    return;
  }
  kernel_ = node.attributes<int64_t>("kernel_shape");
  pooling_ = node.choice<Pooling>("kind", {"max", "average"});
  if (pooling_ == Pooling::average && node.attribute<bool>("count_include_pad")) {
    pooling_ = Pooling::average_with_padding;
  }
}

Geometry WindowLayer::geometry(sdk::Dims input, sdk::Dims output) const {
  return Geometry::of(input[0], window_.resolve(input, output, kernel_));
}

WindowLoop WindowLayer::loop(const Geometry& geometry) const {
  return pooling_ ? find_pooling_loop(*pooling_) : find_depthwise_loop(geometry);
}

double WindowLayer::nanoseconds(const Geometry& geometry) const {
  if (!is_pool() && has_unrolled_depthwise_loop(geometry)) {
    return vector_nanoseconds(geometry.taps() * 5 / 4 + 4);
  }
  return vector_nanoseconds(geometry.taps() * 2 + 8);
}

PackedFloats pack_depthwise(const sdk::NodeStore& store) {
  const sdk::Dims dims = store.node().input(1).dims();
  const int64_t width = lanes();
  const int64_t channels = dims[0];
  const int64_t taps = sdk::product(dims.subspan(1));
  const auto pack = [&](float* packed) {
    const float* from = store.node().constant<float>(1).data();
    for (int64_t channel = 0; channel < channels; ++channel) {
      float* to = packed + channel / width * taps * width + channel % width;
      for (int64_t tap = 0; tap < taps; ++tap) to[tap * width] = *from++;
    }
  };
  return {store, "depthwise", block_count(channels) * taps * width, pack};
}

}  // namespace tenon::bolt
