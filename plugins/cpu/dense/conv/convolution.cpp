// Lays out the weights, picks the algorithm and hands its tasks to the threads.
#include "cpu/dense/conv/convolution.hpp"

#include <algorithm>
#include <utility>

#include "cpu/dense/product_epilogue.hpp"

namespace tenon::cpu {
namespace {

/// The floats in one group's weights.
int64_t group_floats(const ConvShape& shape, Lanes lanes) {
  const int64_t channels = shape.out_channels;
  return shape.depth() * (lanes == Lanes::channels ? gemm::padded_columns(channels) : channels);
}

void pack_groups(const ConvShape& shape, const float* weights, float* panels) {
  const int64_t depth = shape.depth();
  for (int64_t group = 0; group < shape.groups; ++group) {
    gemm::pack_panels({weights + group * shape.out_channels * depth, 1, depth}, depth,
                      shape.out_channels, gemm::panel_width(),
                      panels + group * group_floats(shape, Lanes::channels));
  }
}

std::unique_ptr<ConvAlgorithm> make_algorithm(const ConvShape& shape, Lanes lanes,
                                              int64_t threads) {
  if (lanes == Lanes::channels) return make_channel_lanes(shape, threads);
  if (shape.is_pointwise()) return make_pointwise(shape, threads);
  return make_position_lanes(shape, threads);
}

std::vector<int64_t> likeliest_image(const sdk::Operand& image, size_t rank) {
  if (image.hint().size() == rank) return {image.hint().begin(), image.hint().end()};
  std::vector<int64_t> dims(rank, 16);
  dims[0] = 1;
  return dims;
}

}  // namespace

bool accept_convolution(const sdk::Node& node, sdk::Offer& offer) {
  if (!accept_operands_and_epilogue(node, 3, offer)) return false;
  if (node.input(1).rank() < 3) {
    offer.decline("needs weights whose rank is known and at least 3");
    return false;
  }
  // No memory then bounds the taps, for which there are tables.
  if (std::ranges::count(node.input(1).dims(), 0) != 0) {
    offer.decline("the weights are empty");
    return false;
  }
  if (node.input(1).is_constant()) offer.will_pack(1);
  return true;
}

LikeliestDims::LikeliestDims(const sdk::Node& node)
    : weights(node.input(1).hint()),
      input(likeliest_image(node.input(0), weights.size())),
      output(likeliest_image(node.output(0), weights.size())) {}

PackedFilters::PackedFilters(const ConvShape& likeliest, const sdk::NodeStore& store,
                             const std::function<const float*()>& weights)
    : lanes(choose_lanes(likeliest)) {
  const int64_t count = likeliest.groups * group_floats(likeliest, lanes);
  if (lanes == Lanes::channels) {
    buffer = {store, "panels", count, [&](float* to) { pack_groups(likeliest, weights(), to); }};
  } else {
    buffer = {store, "filters", count, [&](float* to) { std::copy_n(weights(), count, to); }};
  }
}

Convolution::Convolution(ConvShape shape, const PackedFilters* packed, sdk::ResizeContext& context)
    : shape_(std::move(shape)),
      packed_(packed),
      lanes_(packed == nullptr ? choose_lanes(shape_) : packed->lanes),
      algorithm_(make_algorithm(shape_, lanes_, static_cast<int64_t>(context.thread_count()))),
      worker_scratch_(ScratchFloats::per_worker(context, algorithm_->scratch_floats(),
                                                algorithm_->grid().threaded)) {
  context.set_algorithm(algorithm_->name());
  if (packed == nullptr && lanes_ == Lanes::channels) {
    weight_scratch_ = ScratchFloats(context, shape_.groups * group_floats(shape_, lanes_));
  }
}

const float* Convolution::find_weights(const sdk::RunContext& context, const float* given) const {
  if (packed_ != nullptr) return packed_->buffer.data();
  if (lanes_ == Lanes::positions) return given;
  pack_groups(shape_, given, weight_scratch_.find(context));
  return weight_scratch_.find(context);
}

void Convolution::run(const sdk::RunContext& context, const ConvOperands& operands,
                      const common::Epilogue& remainder) const {
  const float* weights = find_weights(context, operands.weights);
  const int64_t weight_stride = group_floats(shape_, lanes_);
  const int64_t plane = shape_.output_plane;
  algorithm_->grid().run(context, [&](const gemm::Task& task, int64_t worker) {
    const int64_t group = task.item < shape_.groups ? task.item : task.item % shape_.groups;
    const int64_t row = task.item * shape_.out_channels;
    GroupOperands part{operands.images + task.item * shape_.in_channels * shape_.input_plane,
                       weights + group * weight_stride, operands.output + row * plane,
                       operands.finish.from(group * shape_.out_channels, 0)};
    if (part.finish.residual != nullptr)
      part.finish.residual = operands.finish.residual + row * plane;
    const OutputBlock block = algorithm_->run(task, part, worker_scratch_.find(context, worker));
    apply_to_block(remainder, context, operands.output, plane,
                   {row + block.channels.begin, row + block.channels.end}, block.positions);
  });
}

}  // namespace tenon::cpu
