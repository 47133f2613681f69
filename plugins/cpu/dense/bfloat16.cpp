// MatMul and Conv that round their operands to bfloat16. Each makes pairs of its input, and is then
// the float32 product of half the depth.
#include <vector>

#include "common/cost.hpp"
#include "common/gemm/gemm.hpp"
#include "common/gemm/pairs.hpp"
#include "cpu/dense/conv/convolution.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/product_epilogue.hpp"

namespace tenon::cpu {
namespace {

/// Declines the node, and returns false, unless it allows rounding and has weights to pack.
bool accept_rounding(const sdk::Node& node, sdk::Offer& offer) {
  if (node.attribute<int64_t>("round_to", 0) != TENON_BFLOAT16) {
    offer.decline("bfloat16 was not asked for");
  } else if (!node.input(1).is_constant() || sdk::product(node.input(1).dims()) == 0) {
    offer.decline("needs constant weights");
  } else {
    offer.will_pack(1);
  }
  return !offer.declined();
}

size_t pairing_grain(int64_t floats_per_item) {
  return common::grain_for(static_cast<double>(floats_per_item) * gemm::fetch_time);
}

class PairedMatMul {
 public:
  static constexpr const char* name = "matmul-bfloat16";
  static constexpr bool takes_epilogue = true;

  struct State {
    gemm::Gemm gemm;
    ScratchFloats pairs;
    ProductEpilogue epilogue;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!accept_rounding(node, offer) || !accept_operands_and_epilogue(node, 2, offer)) return;
    if (node.input(1).rank() != 2) return offer.decline("needs one matrix of weights");
    const auto k = static_cast<double>(node.input(1).dims()[is_transposed(node) ? 1 : 0]);
    const double flops = 2 * common::hint_count(node.output(0)) * k * gemm::pair_time_share();
    const double bytes = common::hint_bytes(node) - common::hint_bytes(node.input(1)) / 2;
    offer.set_cost(common::estimate_cost(flops, bytes, offer.thread_count(), 0.88));
  }

  PairedMatMul(const sdk::Node& node, const sdk::Environment& environment)
      : k_(node.input(1).dims()[is_transposed(node) ? 1 : 0]),
        n_(node.input(1).dims()[is_transposed(node) ? 0 : 1]),
        epilogue_(node.expression().begin(), node.expression().end()),
        panels_(sdk::NodeStore(node, environment), "panels of pairs",
                gemm::pair_count(k_) * gemm::padded_columns(n_),
                [&](float* panels) { pack(node, panels); }) {}

  State resize(sdk::ResizeContext& context) const {
    const int64_t m = context.output(0).count() / n_;
    const int64_t depth = gemm::pair_count(k_);
    gemm::Gemm gemm({.m = m,
                     .n = n_,
                     .k = depth,
                     .a_row_stride = depth,
                     .b_is_packed = true,
                     .c_row_stride = n_,
                     .holds_pairs = true},
                    static_cast<int64_t>(context.thread_count()));
    context.set_algorithm("bfloat16");
    return {std::move(gemm), ScratchFloats(context, m * depth),
            ProductEpilogue(epilogue_, context, BiasPlace::columns)};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const gemm::Shape& shape = state.gemm.shape();
    const auto* a = context.input(0).data<const float>();
    float* pairs = state.pairs.find(context);
    context.parallel_for(shape.m, pairing_grain(k_), [&](int64_t begin, int64_t end) {
      gemm::pair_along_rows(a + begin * k_, end - begin, k_, pairs + begin * shape.k);
    });
    const gemm::Operands operands{pairs, panels_.data(), context.output(0).data<float>(),
                                  state.epilogue.finish(context, n_)};
    state.gemm.grid().run(context, [&](const gemm::Task& task, int64_t /*worker*/) {
      state.gemm.run(task, operands, nullptr);
      apply_to_block(state.epilogue.remainder(), context, operands.c, n_, task.rows, task.columns);
    });
  }

 private:
  static bool is_transposed(const sdk::Node& node) {
    return node.attribute<int64_t>("transpose_b") != 0;
  }

  void pack(const sdk::Node& node, float* panels) const {
    const float* weights = node.constant<float>(1).data();
    const int64_t depth = gemm::pair_count(k_);
    std::vector<float> pairs(static_cast<size_t>(depth * n_));
    if (is_transposed(node)) {
      gemm::pair_along_rows(weights, n_, k_, pairs.data());
      gemm::pack_right({pairs.data(), 1, depth}, depth, n_, panels);
    } else {
      gemm::pair_down_columns(weights, k_, n_, pairs.data());
      gemm::pack_right({pairs.data(), n_, 1}, depth, n_, panels);
    }
  }

  int64_t k_;
  int64_t n_;
  common::Instructions epilogue_;
  common::WeightBuffer<float> panels_;
};

/// Neighbouring input channels make the pairs.
class PairedConv {
 public:
  static constexpr const char* name = "conv-bfloat16";
  static constexpr bool takes_epilogue = true;

  struct State {
    Convolution convolution;
    ScratchFloats pairs;
    ProductEpilogue epilogue;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!accept_rounding(node, offer) || !accept_convolution(node, offer)) return;
    const ConvShape shape = ConvGeometry(node).likeliest_shape(node);
    if (shape.in_channels < 2 || choose_lanes(shape) != Lanes::channels) {
      return offer.decline("it has too few channels in a group to gain");
    }
    const double product = conv_nanoseconds(shape, Lanes::channels) * gemm::pair_time_share();
    const double pairing = common::traffic_nanoseconds(1.5 * common::hint_bytes(node.input(0)));
    offer.set_cost(
        common::step_cost(product + pairing + epilogue_nanoseconds(node, 3), offer.thread_count()));
  }

  PairedConv(const sdk::Node& node, const sdk::Environment& environment)
      : geometry_(node),
        channels_(node.input(1).dims()[1]),
        epilogue_(node.expression().begin(), node.expression().end()),
        packed_(pack(node, environment)) {}

  State resize(sdk::ResizeContext& context) const {
    ConvShape shape = in_pairs(geometry_.shape(context.input(0).dims(), context.input(1).dims(),
                                               context.output(0).dims()));
    const ScratchFloats pairs(context,
                              shape.images * shape.groups * shape.in_channels * shape.input_plane);
    const BiasPlace bias = context.has_input(2) ? BiasPlace::none : BiasPlace::channels;
    State state{Convolution(std::move(shape), &packed_, context), pairs,
                ProductEpilogue(epilogue_, context, bias)};
    context.set_algorithm("bfloat16");
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    const ConvShape& shape = state.convolution.shape();
    const int64_t plane = shape.input_plane;
    const auto* images = context.input(0).data<const float>();
    float* pairs = state.pairs.find(context);
    const int64_t plane_count = shape.images * shape.groups * shape.in_channels;
    context.parallel_for(plane_count, pairing_grain(2 * plane), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t channel = i % shape.in_channels * 2;
        gemm::pair_down_columns(images + (i / shape.in_channels * channels_ + channel) * plane,
                                std::min<int64_t>(channels_ - channel, 2), plane,
                                pairs + i * plane);
      }
    });
    ConvOperands operands{pairs, nullptr, context.output(0).data<float>(),
                          state.epilogue.finish(context, shape.output_plane)};
    if (context.has_input(2)) operands.finish.row_bias = context.input(2).data<const float>();
    state.convolution.run(context, operands, state.epilogue.remainder());
  }

 private:
  static ConvShape in_pairs(ConvShape shape) {
    shape.in_channels = gemm::pair_count(shape.in_channels);
    shape.holds_pairs = true;
    return shape;
  }

  PackedFilters pack(const sdk::Node& node, const sdk::Environment& environment) const {
    const ConvShape shape = in_pairs(geometry_.likeliest_shape(node));
    std::vector<float> pairs;
    const auto pair_filters = [&] {
      const float* weights = node.constant<float>(1).data();
      const int64_t filters = shape.groups * shape.out_channels;
      pairs.resize(static_cast<size_t>(filters * shape.depth()));
      for (int64_t i = 0; i < filters; ++i) {
        gemm::pair_down_columns(weights + i * channels_ * shape.taps, channels_, shape.taps,
                                pairs.data() + i * shape.depth());
      }
      return pairs.data();
    };
    return {shape, sdk::NodeStore(node, environment), pair_filters};
  }

  ConvGeometry geometry_;
  int64_t channels_;  ///< of one group of the input
  common::Instructions epilogue_;
  PackedFilters packed_;
};

}  // namespace

void add_bfloat16_products(sdk::Backend& backend) {
  backend.add_kernel<PairedMatMul>("MatMul", TENON_FLOAT32, TENON_FORMAT_PLAIN, 1);
  backend.add_kernel<PairedConv>("Conv", TENON_FLOAT32, TENON_FORMAT_PLAIN, 1);
}

}  // namespace tenon::cpu
