// Resize: to the nearest element for every dtype, and filtered for those that float32 can compute.
#include <algorithm>

#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/frame/variants.hpp"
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

  /// The geometry's axes are in the order in which they lie in memory.
  explicit Tables(const std::vector<common::ResizeAxis>& geometry) {
    std::vector<int64_t> input_dims;
    std::vector<int64_t> output_dims;
    for (const common::ResizeAxis& axis : geometry) {
      input_dims.push_back(axis.input);
      output_dims.push_back(axis.output);
    }
    const sdk::PerAxis input_strides = sdk::dense_strides(input_dims);
    const sdk::PerAxis output_strides = sdk::dense_strides(output_dims);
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

class Resize : public Tunable<1> {
 public:
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& /*device*/) {
    const Geometry geometry(node);
    const bool only_copies =
        geometry.mode() == Geometry::Mode::nearest && !geometry.may_extrapolate();
    if (!only_copies && sum_dtype(node.output(0).dtype()) != TENON_FLOAT32) {
      offer.decline("it interpolates and extrapolates only in float32");
    }
    if (offer.format() != TENON_FORMAT_PLAIN) Epilogue::share_format(node, offer);
  }

  Resize(const sdk::Node& node, const sdk::Environment& environment)
      : Tunable(node, environment), geometry_(node), epilogue_(node) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    // Before the tables, which grow with each axis.
    narrow(std::max(context.input(0).count(), output.count()));
    std::vector<common::ResizeAxis> geometry = geometry_.resolve(context);
    if (output.format() == TENON_FORMAT_CHANNELS_LAST) {
      std::rotate(geometry.begin() + 1, geometry.begin() + 2, geometry.end());
    }
    const Tables tables(geometry);
    const bool has_quads =
        !geometry.empty() && geometry.back().unchanged && geometry.back().output % 4 == 0;
    const int64_t width = has_quads ? 4 : 1;
    const Splice splice = epilogue_.splice(context);
    Source source;
    source.dtype("T", output.dtype()).define("WIDTH", width);
    source.define("IS_NEAREST", geometry_.mode() == Geometry::Mode::nearest);
    Launch launch(context, source.append(splice.code()).file("kernels/resize.cl"), "resize");
    launch.input(0).output(0).walk(moving_axes(tables.unchanged));
    launch.table(tables.axes)
        .table(tables.taps)
        .integers({std::ssize(tables.axes), output.count()});
    launch.value(static_cast<float>(geometry_.extrapolation_value()))
        .over(output.count() / width, share(context).items);
    splice.add_arguments(launch);
    return launch;
  }

 private:
  Geometry geometry_;
  Epilogue epilogue_;
};

}  // namespace

void add_resize(const Registry& registry, tenon_format format) {
  registry.add<Resize>("Resize", TENON_DTYPE_ANY, format);
}

}  // namespace tenon::gpu
