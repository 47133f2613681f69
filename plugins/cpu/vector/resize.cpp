// Resize in float32, in every mode, as one pass for each axis that changes.
#include <algorithm>
#include <vector>

#include "common/cost.hpp"
#include "common/resize_geometry.hpp"
#include "cpu/vector/kernels.hpp"
#include "cpu/vector/resize_pass.hpp"

namespace tenon::cpu {
namespace {

/// Axes that shrink come first and those that grow last, which keeps intermediates small. The
/// innermost, whose pass is the slowest, comes between them, where the fewest rows are left.
std::vector<size_t> pass_order(const std::vector<common::ResizeAxis>& axes) {
  std::vector<size_t> order;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].output < axes[axis].input) order.push_back(axis);
  }
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (axes[axis].output >= axes[axis].input && !axes[axis].unchanged) order.push_back(axis);
  }
  return order;
}

class Resize {
 public:
  /// A plane is what lies inside the leading axes that do not change.
  struct State {
    std::vector<ResizePass> passes;
    size_t planes = 1;
    size_t input_plane = 0;
    size_t output_plane = 0;
    /// The elements in each of the two buffers between passes.
    size_t buffer = 0;
    size_t tasks = 1;

    /// If so, each thread takes whole planes through every pass. If not, they share each pass.
    bool shares_planes() const { return planes >= tasks; }
  };

  static constexpr const char* name = "resize";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (common::ResizeGeometry(node).may_extrapolate())
      return offer.decline("does not extrapolate");
    offer.set_cost(common::estimate_cost(flops * common::hint_count(node.output(0)),
                                         common::hint_bytes(node), offer.thread_count()));
  }

  explicit Resize(const sdk::Node& node) : geometry_(node) {}

  State resize(sdk::ResizeContext& context) const {
    const std::vector<common::ResizeAxis> axes = geometry_.resolve(context);
    const sdk::Dims input = context.input(0).dims();
    State state;
    size_t leading = 0;
    while (leading < axes.size() && axes[leading].unchanged) ++leading;
    state.planes = static_cast<size_t>(sdk::product(input.first(leading)));
    std::vector<int64_t> dims(input.begin() + static_cast<int64_t>(leading), input.end());
    state.input_plane = static_cast<size_t>(sdk::product(dims));
    for (const size_t axis : pass_order(axes)) {
      if (!state.passes.empty()) {
        const int64_t room = sdk::round_up(sdk::product(dims), 16);
        state.buffer = std::max(state.buffer, static_cast<size_t>(room));
      }
      const sdk::AroundAxis shape(dims, static_cast<int64_t>(axis - leading));
      state.passes.emplace_back(axes[axis], shape.outer, shape.inner);
      dims[axis - leading] = axes[axis].output;
    }
    state.output_plane = static_cast<size_t>(sdk::product(dims));
    const double work = flops * static_cast<double>(context.output(0).count());
    state.tasks = common::task_count(common::arithmetic_nanoseconds(work), context.thread_count());
    const size_t users = state.shares_planes() ? context.thread_count() : 1;
    context.reserve_scratch(users * 2 * state.buffer * sizeof(float));
    return state;
  }

  static void run(sdk::RunContext& context, const State& state) {
    if (state.passes.empty()) {
      const std::span<const float> input = context.input<float>(0);
      std::copy(input.begin(), input.end(), context.output(0).data<float>());
    } else if (state.shares_planes()) {
      context.parallel_tasks(state.tasks, [&](size_t task, size_t worker) {
        const size_t end = state.planes * (task + 1) / state.tasks;
        for (size_t plane = state.planes * task / state.tasks; plane < end; ++plane) {
          run_plane(context, state, plane, worker, 1);
        }
      });
    } else {
      for (size_t plane = 0; plane < state.planes; ++plane) {
        run_plane(context, state, plane, 0, state.tasks);
      }
    }
  }

 private:
  static constexpr double flops = 48;

  static void run_plane(const sdk::RunContext& context, const State& state, size_t plane,
                        size_t worker, size_t tasks) {
    const float* from = context.input(0).data<const float>() + plane * state.input_plane;
    float* output = context.output(0).data<float>() + plane * state.output_plane;
    for (size_t i = 0; i < state.passes.size(); ++i) {
      const ResizePass& pass = state.passes[i];
      float* buffer = context.scratch<float>() + (2 * worker + i % 2) * state.buffer;
      float* to = i + 1 == state.passes.size() ? output : buffer;
      const auto boundary = [&](size_t task) {
        return static_cast<int64_t>(static_cast<size_t>(pass.line_count) * task / tasks);
      };
      context.parallel_tasks(tasks, [&](size_t task, size_t /*worker*/) {
        pass.run(from, to, boundary(task), boundary(task + 1));
      });
      from = to;
    }
  }

  common::ResizeGeometry geometry_;
};

}  // namespace

void add_resize(sdk::Backend& backend) {
  backend.add_kernel<Resize>("Resize", TENON_FLOAT32);
}

}  // namespace tenon::cpu
