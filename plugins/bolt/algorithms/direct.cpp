// Direct convolution: any kernel, stride, dilation and grouping.
#include "bolt/algorithms/algorithm.hpp"
#include "bolt/layers/direct_layer.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/planning/split.hpp"
#include "bolt/simd/runs.hpp"

namespace tenon::bolt {
namespace {

/// Channel factors can go into the strip or into the weights. Copying the weights exposes their
/// streaming, so they must be clearly the fewer.
bool scales_weights(const DirectShape& shape, const Conditions& conditions, int64_t pixels) {
  return conditions.scaled && pixels >= 2 * shape.section.outputs;
}

Split split_direct(const DirectShape& shape, const Conditions& conditions) {
  const Geometry& geometry = conditions.geometry;
  const int64_t output_vectors = shape.sections * shape.panels().blocks * geometry.output_pixels();
  const double per_output = conditions.epilogue_nanoseconds + access_nanoseconds(output_vectors);
  const auto task = [&](int64_t pixels, int64_t blocks) {
    const double arithmetic = product_nanoseconds(pixels, shape.depth(), blocks) +
                              static_cast<double>(pixels * blocks) * per_output;
    int64_t scaled_vectors = conditions.scaled ? pixels * shape.input_planes() : 0;
    if (scales_weights(shape, conditions, pixels)) scaled_vectors = blocks * shape.depth();
    return Staging::nanoseconds(shape, geometry, pixels) + vector_nanoseconds(3 * scaled_vectors) +
           with_streamed_weights(arithmetic, blocks * shape.depth());
  };
  // A shorter strip would use its weights too few times to hide their streaming.
  constexpr int64_t shortest_strip = 56;
  const int64_t fitting =
      conditions.budget / (Staging::pixel_bytes(shape, geometry) + vector_bytes(2));
  return {{geometry.images * shape.sections, geometry.output_pixels(),
           std::max(fitting, shortest_strip), shape.panels(), task},
          conditions.threads};
}

class Direct : public Algorithm {
 public:
  Direct(const Convolution& convolution, const FilterView& filter, const sdk::NodeStore& store)
      : shape_(convolution), weights_(pack_direct(store, shape_, filter)) {}

  Runner plan(const Conditions& conditions, sdk::ResizeContext& context) const override {
    const Split split = split_direct(shape_, conditions);
    const bool in_weights = scales_weights(shape_, conditions, split.strip_size());
    const Plan plan{
        {shape_, conditions.geometry, split.strip_size(), conditions.scaled && !in_weights},
        in_weights,
        conditions.geometry.output_pixels() * lanes()};
    const int64_t panel_floats = Panels::most_blocks * shape_.depth() * lanes();
    const WorkerScratch scratch(context, in_weights ? panel_floats : plan.staging.scratch_floats());
    return [=, this](const Call& call) {
      split.run(call.context, [&](const Task& task, size_t worker) {
        run_task(call, task, plan, scratch.of(call.context, worker));
      });
    };
  }

 private:
  struct Plan {
    Staging staging;
    /// Then the convolution is pointwise, and scratch memory holds a panel and no strip.
    bool scales_weights;
    int64_t plane_floats;
  };

  void run_task(const Call& call, const Task& task, const Plan& plan, float* scratch) const {
    const auto& [staging, in_weights, plane_floats] = plan;
    const int64_t width = lanes();
    const Panels panels = shape_.panels();
    const int64_t section = task.unit % shape_.sections;
    const float* input = call.input + task.unit * call.input_step * staging.section_floats();
    const float* scale = call.scale;
    if (scale != nullptr) scale += task.unit * call.scale_step * shape_.input_planes() * width;
    Product product = staging.stage(input, task.positions, scratch, scale);
    product.output_stride = plane_floats;
    for (int64_t panel = task.panels.begin; panel < task.panels.end; ++panel) {
      const Range blocks = panels[panel];
      const int64_t offset =
          (task.unit * panels.blocks + blocks.begin) * plane_floats + task.positions.begin * width;
      product.blocks = blocks.size();
      product.weights = weights_.panel(section, panel);
      if (in_weights) {
        scale_steps(product.weights, shape_.depth(), blocks.size(), scale, scratch);
        product.weights = scratch;
      }
      product.bias = call.bias + (section * panels.blocks + blocks.begin) * width;
      call.finisher.multiply_into(call.context, product, call.output, offset);
    }
  }

  DirectShape shape_;
  PanelWeights weights_;
};

}  // namespace

const AlgorithmEntry direct_entry = {
    .name = "direct",
    .applies = [](const Convolution&, const Geometry&) { return true; },
    .nanoseconds =
        [](const Convolution& convolution, const Conditions& conditions) {
          return split_direct(DirectShape(convolution), conditions).nanoseconds();
        },
    .growth = 1,
    .make = make_algorithm<Direct>,
};

}  // namespace tenon::bolt
