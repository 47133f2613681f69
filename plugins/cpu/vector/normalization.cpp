// LayerNormalization and RMSNormalization in float32.
#include "cpu/vector/normalization.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/expression/epilogue.hpp"
#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/normalization.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

HWY_INLINE void write_row(const NormalizationRows& job, int64_t row, Floats mean, Floats factor) {
  const float* from = job.input + row * job.size;
  float* to = job.output + row * job.size;
  const float* scale = job.scale;
  const float* bias = job.bias;
  for_vectors(job.size, [&](int64_t i, auto access) HWY_ATTR {
    Floats y = hn::Mul(hn::Sub(access.load(from + i), mean), factor);
    if (bias != nullptr) {
      y = hn::MulAdd(y, access.load(scale + i), access.load(bias + i));
    } else if (scale != nullptr) {
      y = hn::Mul(y, access.load(scale + i));
    }
    access.store(y, to + i);
  });
}

/// The variance is that of the centred values, which loses nothing to a large mean. Each pass
/// covers several rows, so that one row's folds and square root do not hold up the next.
HWY_FLATTEN void normalize_rows(const NormalizationRows job) {
  constexpr int64_t most_rows = 4;
  const int64_t together = job.size <= 1024 ? most_rows : 1;
  const auto size = static_cast<float>(job.size);
  for (int64_t first = 0; first < job.count; first += together) {
    const int64_t group = std::min(together, job.count - first);
    const float* input = job.input + first * job.size;
    float means[most_rows] = {};
    float factors[most_rows];
    for (int64_t row = 0; row < group && job.subtracts_mean; ++row) {
      means[row] = hn::GetLane(fold_elements<Sum>(input + row * job.size, job.size)) / size;
    }
    for (int64_t row = 0; row < group; ++row) {
      const Floats squares = fold_row<Sum>(job.size, [&](int64_t i, auto access) HWY_ATTR {
        const Floats x = hn::Sub(access.load(input + row * job.size + i), hn::Set(d, means[row]));
        return hn::Mul(x, x);
      });
      factors[row] = 1 / std::sqrt(hn::GetLane(squares) / size + job.epsilon);
    }
    for (int64_t row = 0; row < group; ++row) {
      write_row(job, first + row, hn::Set(d, means[row]), hn::Set(d, factors[row]));
      if (job.means != nullptr) job.means[first + row] = means[row];
      if (job.inverse_deviations != nullptr) job.inverse_deviations[first + row] = factors[row];
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(normalize_rows);

/// result * scale + bias, with whichever of the two the node has.
common::Instructions scale_and_bias(const sdk::Operands& operands) {
  common::Instructions expression = {{TENON_OP_RESULT, TENON_FLOAT32, {-1, -1, -1}, {}}};
  for (const int64_t input : {1, 2}) {
    if (!operands.has_input(static_cast<size_t>(input))) continue;
    const auto next = static_cast<int32_t>(expression.size());
    const tenon_opcode opcode = input == 1 ? TENON_OP_MUL : TENON_OP_ADD;
    expression.push_back({TENON_OP_INPUT, TENON_FLOAT32, {-1, -1, -1}, {input}});
    expression.push_back({opcode, TENON_FLOAT32, {next - 1, next, -1}, {}});
  }
  return expression;
}

template <bool subtracts_mean>
class Normalization {
 public:
  struct State {
    /// Rows, with `inner` 1.
    sdk::AroundAxis shape;
    /// Applies a scale and a bias that are not simply one value for each position in a row.
    common::Epilogue broadcast;
  };

  static constexpr const char* name = subtracts_mean ? "layer-norm" : "rms-norm";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    for (size_t i = 0; i < 3; ++i) {
      if ((node.has_input(i) && node.input(i).dtype() != TENON_FLOAT32) ||
          (node.has_output(i) && node.output(i).dtype() != TENON_FLOAT32)) {
        return offer.decline("not every operand is float32");
      }
    }
    if (node.attribute<tenon_dtype>("stash_type", TENON_FLOAT32) == TENON_FLOAT64) {
      return offer.decline("stash_type asks for float64");
    }
    offer.allow_in_place(0);
    offer_cost(node, offer, flops);
  }

  explicit Normalization(const sdk::Node& node)
      : axis_(node.attribute<int64_t>("axis")), epsilon_(node.attribute<float>("epsilon")) {}

  State resize(sdk::ResizeContext& context) const {
    State state{{context.input(0).dims(), axis_}};
    state.shape.size *= std::exchange(state.shape.inner, 1);
    const size_t row_rank =
        static_cast<size_t>(axis_ < 0 ? 0 : context.input(0).rank()) - static_cast<size_t>(axis_);
    const auto is_row = [&](size_t i) {
      const sdk::Dims dims = context.input(i).dims();
      return sdk::product(dims) == state.shape.size &&
             sdk::product(dims.last(std::min(row_rank, dims.size()))) == state.shape.size;
    };
    if (!is_row(1) || (context.has_input(2) && !is_row(2))) {
      state.broadcast = common::Epilogue(scale_and_bias(context), context);
    }
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    const auto parameter = [&](size_t i) {
      const bool is_used = context.has_input(i) && state.broadcast.empty();
      return is_used ? context.input(i).data<const float>() : nullptr;
    };
    const auto statistic = [&](size_t i, int64_t row) {
      return context.has_output(i) ? context.output(i).data<float>() + row : nullptr;
    };
    const double nanoseconds = common::arithmetic_nanoseconds(flops);
    for_lines(context, state.shape, nanoseconds, [&](Lines lines, int64_t first, int64_t row) {
      float* output = context.output(0).data<float>() + first;
      TENON_DISPATCH(normalize_rows)
      ({context.input(0).data<const float>() + first, output, lines.count, lines.size, epsilon_,
        subtracts_mean, parameter(1), parameter(2), statistic(1, row), statistic(2, row)});
      state.broadcast.apply(context, output, {first, lines.count * lines.size});
    });
  }

 private:
  static constexpr double flops = 32;

  int64_t axis_;
  float epsilon_;
};

}  // namespace

void add_normalizations(sdk::Backend& backend) {
  backend.add_kernel<Normalization<true>>("LayerNormalization", TENON_FLOAT32);
  backend.add_kernel<Normalization<false>>("RMSNormalization", TENON_FLOAT32);
}

}  // namespace tenon::cpu
#endif
