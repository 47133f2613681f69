// Resize: each output element is computed on its own from the tables of every axis.
#include <vector>

#include "common/resize_geometry.hpp"
#include "cpu/reference/interpolation.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

using ResizeAxes = std::span<const common::ResizeAxis>;

/// `outer` is the input's row-major index over the axes before these.
double filtered(const Reader<double>& input, ResizeAxes axes, const int64_t* position,
                int64_t outer) {
  if (axes.empty()) return input[outer];
  const common::ResizeAxis& axis = axes.front();
  double sum = 0;
  for (int64_t tap = *position * axis.taps; tap < (*position + 1) * axis.taps; ++tap) {
    // An infinite neighbour of weight zero must not make a NaN.
    if (axis.weights[tap] == 0) continue;
    sum += axis.weights[tap] *
           filtered(input, axes.subspan(1), position + 1, outer * axis.input + axis.indices[tap]);
  }
  return sum;
}

int64_t nearest_offset(ResizeAxes axes, const sdk::PerAxis& position) {
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    offset = offset * axes[i].input + axes[i].indices[position[i]];
  }
  return offset;
}

bool is_outside(ResizeAxes axes, const sdk::PerAxis& position) {
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i].outside.empty() && axes[i].outside[position[i]] != 0) return true;
  }
  return false;
}

void advance(ResizeAxes axes, sdk::PerAxis& position) {
  for (size_t i = axes.size(); i-- > 0 && ++position[i] == axes[i].output;) position[i] = 0;
}

struct Resize {
  explicit Resize(const sdk::Node& node) : geometry(node) {}

  std::vector<common::ResizeAxis> resize(sdk::ResizeContext& context) const {
    return geometry.resolve(context);
  }

  void run(sdk::RunContext& context, const std::vector<common::ResizeAxis>& axes) const {
    visit_wide(context.output(0).dtype(), [&]<class Wide>(Wide) { resample<Wide>(context, axes); });
  }

  template <class Wide>
  void resample(const sdk::RunContext& context, ResizeAxes axes) const {
    const Reader<double> real_input(context.input(0));
    const RoundingWriter real_output(context.output(0));
    const Reader<Wide> exact_input(context.input(0));
    const Writer<Wide> exact_output(context.output(0));
    sdk::PerAxis position{};
    for (int64_t i = 0, count = context.output(0).count(); i < count; ++i) {
      if (is_outside(axes, position)) {
        real_output.set(i, geometry.extrapolation_value());
      } else if (geometry.mode() == common::ResizeGeometry::Mode::nearest) {
        exact_output.set(i, exact_input[nearest_offset(axes, position)]);
      } else {
        real_output.set(i, filtered(real_input, axes, position.data(), 0));
      }
      advance(axes, position);
    }
  }

  common::ResizeGeometry geometry;
};

}  // namespace

void add_resize(sdk::Backend& backend) {
  backend.add_kernel<Resize>("Resize", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
