// Resize along one or two spatial axes, in any mode that does not extrapolate.
#include "bolt/kernels/kernels.hpp"
#include "bolt/layers/resize_taps.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/simd/blend.hpp"
#include "common/resize_geometry.hpp"

namespace tenon::bolt {
namespace {

class Resize {
 public:
  struct State {
    BlendAxis images;
    BlendAxis rows;
    BlendAxis columns;
  };

  static constexpr const char* name = "resize";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const int32_t rank = node.input(0).rank();
    if (rank != 3 && rank != 4) return offer.decline("needs one or two spatial axes");
    const common::ResizeGeometry geometry(node);
    if (geometry.may_extrapolate()) return offer.decline("does not extrapolate");
    if (!keeps_channels(node)) return offer.decline("the channels might be resized");
    // The mode's number is the logarithm of its taps on one axis.
    const double taps = 1 << (static_cast<int>(geometry.mode()) * (rank - 2));
    const double outputs = common::hint_count(node.output(0), blocked_format());
    const double bytes =
        outputs * sizeof(float) + common::hint_bytes(node.input(0), blocked_format());
    offer.set_cost(common::estimate_cost(2 * taps * outputs, bytes, offer.thread_count(), 0.25));
  }

  explicit Resize(const sdk::Node& node) : geometry_(node) {}

  State resize(sdk::ResizeContext& context) const {
    const std::vector<common::ResizeAxis> axes = geometry_.resolve(context);
    const common::ResizeAxis single_row{.indices = {0}, .weights = {1}};
    const common::ResizeAxis& rows = axes.size() == 4 ? axes[2] : single_row;
    const int64_t row_floats = axes.back().input * lanes();
    return {blend_axis(axes[0], block_count(axes[1].input) * rows.input * row_floats),
            blend_axis(rows, row_floats), blend_axis(axes.back(), lanes())};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const sdk::Tensor input = context.input(0);
    const int64_t blocks = block_count(input.dim(1));
    const int64_t plane_floats = sdk::product(input.dims().subspan(2)) * lanes();
    const int64_t row_floats = state.columns.size() * lanes();
    float* output = context.output(0).data<float>();
    const auto count = static_cast<size_t>(state.images.size() * blocks * state.rows.size());
    const size_t grain = common::grain_for(vector_nanoseconds(8 * std::ssize(state.columns.taps)));
    context.parallel_for(count, grain, [&](size_t begin, size_t end) {
      for (auto line = static_cast<int64_t>(begin); line < static_cast<int64_t>(end); ++line) {
        const int64_t plane = line / state.rows.size();
        blend_row(input.data<float>() + plane % blocks * plane_floats,
                  state.images.at(plane / blocks), state.rows.at(line % state.rows.size()),
                  state.columns, output + line * row_floats);
      }
    });
  }

 private:
  common::ResizeGeometry geometry_;
};

}  // namespace

void add_resize_kernel(sdk::Backend& backend) {
  backend.add_kernel<Resize>("Resize", TENON_FLOAT32, blocked_format());
}

}  // namespace tenon::bolt
