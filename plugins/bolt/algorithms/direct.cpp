// Direct convolution: any kernel, stride, dilation and grouping.
#include "bolt/algorithms/algorithm.hpp"
#include "bolt/layers/direct_layer.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/planning/split.hpp"

namespace tenon::bolt {
namespace {

Split split_direct(const DirectShape& shape, const Conditions& conditions) {
  const Geometry& geometry = conditions.geometry;
  const int64_t output_vectors = shape.sections * shape.panels().blocks * geometry.output_pixels();
  const double per_output = conditions.epilogue_nanoseconds + access_nanoseconds(output_vectors);
  const auto task = [&](int64_t pixels, int64_t blocks) {
    const double arithmetic = product_nanoseconds(pixels, shape.depth(), blocks) +
                              static_cast<double>(pixels * blocks) * per_output;
    const int64_t scaled_vectors = conditions.scaled ? pixels * shape.input_planes() : 0;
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
  Direct(const Convolution& convolution, const FilterView& filter)
      : shape_(convolution), weights_(pack_direct(shape_, filter)) {}

  Runner plan(const Conditions& conditions, sdk::ResizeContext& context) const override {
    const Split split = split_direct(shape_, conditions);
    const Staging staging(shape_, conditions.geometry, split.strip_size(), conditions.scaled);
    const WorkerScratch scratch(context, staging.scratch_floats());
    const int64_t plane_floats = conditions.geometry.output_pixels() * lanes();
    return [=, this](const Call& call) {
      split.run(call.context, [&](const Task& task, size_t worker) {
        run_task(call, task, staging, plane_floats, scratch.of(call.context, worker));
      });
    };
  }

 private:
  void run_task(const Call& call, const Task& task, const Staging& staging, int64_t plane_floats,
                float* scratch) const {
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
