// Max and average pooling in float32, with any number of spatial axes.
#include <algorithm>
#include <string>
#include <type_traits>

#include "cpu/dense/scratch.hpp"
#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"
#include "cpu/vector/pool_plan.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/pool.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

/// Folds the input rows of output row `row`. Lanes past the input's end stay padding.
template <class Fold>
HWY_INLINE void fold_across(const PoolPlan& plan, const float* plane, size_t row, float* padded) {
  const int64_t* sources = plan.sources.data() + plan.starts[row];
  const size_t count = plan.starts[row + 1] - plan.starts[row];
  float* to = padded + plan.along.pad_begin;
  for_vectors(plan.along.input, [&](int64_t i, auto access) HWY_ATTR {
    Floats total = count == 0 ? hn::Set(d, Fold::identity) : access.load(plane + sources[0] + i);
    for (size_t source = 1; source < count; ++source) {
      total = Fold::combine(total, access.load(plane + sources[source] + i));
    }
    hn::StoreU(access.padded(total, Fold::identity), d, to + i);
  });
}

/// The fold of the windows of one vector of outputs.
template <class Fold>
HWY_INLINE Floats fold_windows(const float* from, const sdk::WindowAxis& axis) {
  const auto fold_taps = [&](const auto& load) HWY_ATTR {
    Floats total = load(from);
    for (int64_t tap = 1; tap < axis.kernel; ++tap) {
      total = Fold::combine(total, load(from + tap * axis.dilation));
    }
    return total;
  };
  if (axis.stride == 1) return fold_taps([](const float* at) HWY_ATTR { return hn::LoadU(d, at); });
#if HWY_TARGET != HWY_SCALAR
  if (axis.stride == 2) {
    return fold_taps([](const float* at) HWY_ATTR {
      return hn::ConcatEven(d, hn::LoadU(d, at + lanes), hn::LoadU(d, at));
    });
  }
#endif
  const hn::RebindToSigned<Tag> di;
  const auto offsets = hn::Mul(hn::Iota(di, 0), hn::Set(di, static_cast<int32_t>(axis.stride)));
  return fold_taps([&](const float* at) HWY_ATTR { return hn::GatherIndex(d, at, offsets); });
}

template <class Fold>
HWY_FLATTEN void pool_as(const PoolPlan& plan, const float* input, float* output, float* strip,
                         int64_t begin, int64_t end) {
  const sdk::WindowAxis axis = plan.along;
  const int64_t width = plan.padded_width;
  const auto rows_per_plane = static_cast<size_t>(plan.rows_per_plane);
  const int64_t used = std::min(plan.strip_rows, end - begin) * width;
  for (int64_t i = 0; i < used; i += lanes) hn::StoreU(hn::Set(d, Fold::identity), d, strip + i);
  const float* plane = input + begin / plan.rows_per_plane * plan.input_plane;
  auto next_row = static_cast<size_t>(begin % plan.rows_per_plane);
  for (; begin < end; begin += plan.strip_rows) {
    const int64_t count = std::min(plan.strip_rows, end - begin);
    size_t row = next_row;
    for (int64_t i = 0; i < count; ++i) {
      fold_across<Fold>(plan, plane, next_row, strip + i * width);
      if (++next_row < rows_per_plane) continue;
      next_row = 0;
      plane += plan.input_plane;
    }
    for (int64_t i = 0; i < count; ++i, row = row + 1 < rows_per_plane ? row + 1 : 0) {
      float* to = output + (begin + i) * axis.output;
      for_vectors(axis.output, [&](int64_t column, auto access) HWY_ATTR {
        Floats total = fold_windows<Fold>(strip + i * width + column * axis.stride, axis);
        if constexpr (std::is_same_v<Fold, Sum>) {
          const Floats weights = hn::LoadU(d, plan.column_weights.data() + column);
          total = hn::Mul(total, hn::Mul(weights, hn::Set(d, plan.row_weights[row])));
        }
        access.store(total, to + column);
      });
    }
  }
}

/// Computes the output rows [begin, end).
void pool_rows(const PoolPlan& plan, bool is_max, const float* input, float* output, float* strip,
               int64_t begin, int64_t end) {
  if (is_max) return pool_as<Greatest>(plan, input, output, strip, begin, end);
  pool_as<Sum>(plan, input, output, strip, begin, end);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(pool_rows);

class Pool {
 public:
  struct State {
    PoolPlan plan;
    int64_t rows = 0;
    size_t tasks = 1;
    ScratchFloats strips;
  };

  static constexpr const char* name = "pool";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.attribute<std::string>("kind") == "lp") return offer.decline("has no Lp pooling");
    if (node.has_output(1)) return offer.decline("gives no indices");
    const std::vector<int64_t> kernel = node.attributes<int64_t>("kernel_shape");
    // A vector's offsets are 32-bit, and a padded row has room for a whole vector of strides.
    constexpr int64_t longest_stride = 1 << 16;
    if (kernel.empty() || sdk::Window(node).stride(kernel.size() - 1) > longest_stride) {
      return offer.decline("needs a last axis with a stride of at most ", longest_stride);
    }
    offer_cost(node, offer, flops);
  }

  explicit Pool(const sdk::Node& node)
      : window_(node),
        kernel_(node.attributes<int64_t>("kernel_shape")),
        is_max_(node.attribute<std::string>("kind") == "max"),
        counts_padding_(node.attribute<bool>("count_include_pad")) {}

  State resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::Tensor output = context.output(0);
    State state{{window_.resolve(input.dims(), output.dims(), kernel_), counts_padding_}};
    state.rows = output.count() / output.dim(-1);
    const double work = common::arithmetic_nanoseconds(flops * static_cast<double>(input.count()));
    state.tasks =
        std::min(common::task_count(work, context.thread_count()), static_cast<size_t>(state.rows));
    state.strips = ScratchFloats::per_worker(
        context, state.plan.strip_rows * state.plan.padded_width, state.tasks > 1);
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    const auto tasks = static_cast<int64_t>(state.tasks);
    context.parallel_tasks(state.tasks, [&](size_t task, size_t worker) {
      const auto share = static_cast<int64_t>(task);
      const auto pool = TENON_DISPATCH(pool_rows);
      pool(state.plan, is_max_, context.input(0).data<const float>(),
           context.output(0).data<float>(),
           state.strips.find(context, static_cast<int64_t>(worker)), state.rows * share / tasks,
           state.rows * (share + 1) / tasks);
    });
  }

 private:
  static constexpr double flops = 64;

  sdk::Window window_;
  std::vector<int64_t> kernel_;
  bool is_max_;
  bool counts_padding_;
};

}  // namespace

void add_pool(sdk::Backend& backend) {
  backend.add_kernel<Pool>("Pool", TENON_FLOAT32);
}

}  // namespace tenon::cpu
#endif
