// Resize: to the nearest element for every dtype, and filtered for those that float32 can compute.
#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/kernels/arithmetic.hpp"
#include "common/gpu/kernels/kernels.hpp"
#include "common/resize_geometry.hpp"

namespace tenon::gpu {
namespace {

using Geometry = common::ResizeGeometry;

/// As resize.cl describes them.
struct Tables {
  struct Tap {
    int32_t offset;
    float weight;
  };

  Tables(const std::vector<common::ResizeAxis>& geometry, const sdk::PerAxis& input_strides,
         const sdk::PerAxis& output_strides) {
    for (size_t i = 0; i < geometry.size(); ++i) {
      const common::ResizeAxis& axis = geometry[i];
      unchanged.push_back({axis.output, axis.unchanged ? input_strides[i] : 0});
      if (!axis.unchanged) add(axis, input_strides[i], output_strides[i]);
    }
    while (axes.size() < 2) add({.indices = {0}, .weights = {1}}, 0, 1);
  }

  void add(const common::ResizeAxis& axis, int64_t stride, int64_t span) {
    axes.push_back(
        {narrow(span), narrow(axis.output), narrow(axis.taps), narrow(std::ssize(taps))});
    for (size_t tap = 0; tap < axis.indices.size(); ++tap) {
      const size_t position = tap / static_cast<size_t>(axis.taps);
      const bool is_outside = !axis.outside.empty() && axis.outside[position] != 0;
      taps.push_back({is_outside ? -1 : narrow(axis.indices[tap] * stride),
                      static_cast<float>(axis.weights[tap])});
    }
  }

  std::vector<WalkAxis> unchanged;
  std::vector<std::array<int32_t, 4>> axes;
  std::vector<Tap> taps;
};

class Resize : public Launcher {
 public:
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& /*device*/) {
    const Geometry geometry(node);
    const bool only_copies =
        geometry.mode() == Geometry::Mode::nearest && !geometry.may_extrapolate();
    if (!only_copies && sum_dtype(node.output(0).dtype()) != TENON_FLOAT32) {
      offer.decline("it interpolates and extrapolates only in float32");
    }
  }

  explicit Resize(const sdk::Node& node) : geometry_(node), epilogue_(node) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    const Tables tables(geometry_.resolve(context), context.input(0).strides(), output.strides());
    const Splice splice = epilogue_.splice(context);
    Source source;
    source.dtype("T", output.dtype());
    source.define("IS_NEAREST", geometry_.mode() == Geometry::Mode::nearest);
    Launch launch(context, source.append(splice.code()).file("kernels/resize.cl"), "resize");
    launch.input(0).output(0).walk(moving_axes(tables.unchanged));
    launch.table(tables.axes)
        .table(tables.taps)
        .integers({std::ssize(tables.axes), output.count()});
    launch.value(static_cast<float>(geometry_.extrapolation_value())).over(output.count());
    splice.add_arguments(launch);
    return launch;
  }

 private:
  Geometry geometry_;
  Epilogue epilogue_;
};

}  // namespace

void add_resize(const Registry& registry) {
  registry.add<Resize>("Resize");
}

}  // namespace tenon::gpu
