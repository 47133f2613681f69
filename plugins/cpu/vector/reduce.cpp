// Reduce in float32: one pass for each run of neighbouring reduced axes.
#include "cpu/vector/reduce.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/reduce.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

// clang-format off
struct Itself { HWY_INLINE static Floats of(Floats x) { return x; } };
struct Square { HWY_INLINE static Floats of(Floats x) { return hn::Mul(x, x); } };
struct Magnitude { HWY_INLINE static Floats of(Floats x) { return hn::Abs(x); } };
// clang-format on

/// Folds columns a few rows at a time, so that the input is read almost in order.
template <class Fold, class Term>
HWY_INLINE void fold_columns(const float* input, float* output, Lines lines) {
  constexpr int64_t together = 16;
  for (int64_t first = 0; first == 0 || first < lines.size; first += together) {
    const int64_t length = std::min(together, lines.size - first) * lines.stride;
    const float* from = input + first * lines.stride;
    for_vectors(lines.count, [&](int64_t column, auto access) HWY_ATTR {
      Floats total = hn::Set(d, Fold::identity);
      for (int64_t i = column; i < length; i += lines.stride) {
        total = Fold::combine(total, Term::of(access.load(from + i)));
      }
      if (first != 0) total = Fold::combine(total, access.load(output + column));
      access.store(total, output + column);
    });
  }
}

template <class Fold, class Term = Itself>
HWY_NOINLINE HWY_FLATTEN void fold_lines(const float* input, float* output, Lines lines) {
  if (lines.stride != 1) return fold_columns<Fold, Term>(input, output, lines);
  for (int64_t row = 0; row < lines.count; ++row, input += lines.size) {
    output[row] = hn::GetLane(fold_row<Fold>(lines.size, [&](int64_t i, auto access) HWY_ATTR {
      return Term::of(access.load(input + i));
    }));
  }
}

/// Subtracts each line's maximum, unless that is infinite or NaN and so is the result itself.
HWY_FLATTEN void log_sum_exp(const float* input, float* output, Lines lines) {
  fold_lines<Greatest>(input, output, lines);
  const auto finish = [](Floats highest, Floats sum) HWY_ATTR {
    return hn::IfThenElse(hn::IsFinite(highest), hn::Add(highest, log(d, sum)), highest);
  };
  if (lines.stride != 1) {
    return for_vectors(lines.count, [&](int64_t column, auto access) HWY_ATTR {
      const Floats highest = access.load(output + column);
      Floats sum = hn::Zero(d);
      for (int64_t i = column; i < lines.size * lines.stride; i += lines.stride) {
        sum = hn::Add(sum, exp_bounded(d, hn::Sub(access.load(input + i), highest)));
      }
      access.store(finish(highest, sum), output + column);
    });
  }
  for (int64_t row = 0; row < lines.count; ++row, input += lines.size) {
    const Floats highest = hn::Set(d, output[row]);
    const Floats sum = fold_row<Sum>(lines.size, [&](int64_t i, auto access) HWY_ATTR {
      return exp_bounded(d, hn::Sub(access.load(input + i), highest));
    });
    output[row] = hn::GetLane(finish(highest, sum));
  }
}

void fold_as(ReduceKind kind, const float* input, float* output, const Lines& lines) {
  // clang-format off
  switch (kind) {
    case ReduceKind::sum:
    case ReduceKind::mean: return fold_lines<Sum>(input, output, lines);
    case ReduceKind::max: return fold_lines<Greatest>(input, output, lines);
    case ReduceKind::min: return fold_lines<Least>(input, output, lines);
    case ReduceKind::prod: return fold_lines<Product>(input, output, lines);
    case ReduceKind::sum_square:
    case ReduceKind::l2: return fold_lines<Sum, Square>(input, output, lines);
    case ReduceKind::l1: return fold_lines<Sum, Magnitude>(input, output, lines);
    case ReduceKind::log_sum_exp: return log_sum_exp(input, output, lines);
  }
  // clang-format on
}

void reduce_lines(ReduceKind kind, const float* input, float* output, const Lines& lines,
                  float divisor, bool takes_root) {
  fold_as(kind, input, output, lines);
  if (divisor == 1 && !takes_root) return;
  for_vectors(lines.count, [&](int64_t i, auto access) HWY_ATTR {
    const Floats total = access.load(output + i);
    access.store(takes_root ? hn::Sqrt(total) : hn::Div(total, hn::Set(d, divisor)), output + i);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(reduce_lines);

class Reduce {
 public:
  struct Pass {
    sdk::AroundAxis shape;
    /// In scratch; the last pass writes the output instead.
    size_t result_offset = 0;
  };

  static constexpr const char* name = "reduce";

  static void accept(const sdk::Node& node, sdk::Offer& offer) { offer_cost(node, offer, flops); }

  explicit Reduce(const sdk::Node& node)
      : kind_(node.choice<ReduceKind>("kind", {"sum", "mean", "max", "min", "prod", "sum_square",
                                               "l1", "l2", "log_sum_exp"})),
        noop_with_empty_axes_(node.attribute<bool>("noop_with_empty_axes")) {}

  std::vector<Pass> resize(sdk::ResizeContext& context) const {
    const sdk::Dims dims = context.input(0).dims();
    const sdk::Dims axes = context.has_input(1) ? context.input<int64_t>(1) : sdk::Dims();
    std::array<bool, TENON_MAX_RANK> is_reduced{};
    is_reduced.fill(axes.empty() && !noop_with_empty_axes_);
    for (const int64_t axis : axes) {
      is_reduced[static_cast<size_t>(axis < 0 ? axis + std::ssize(dims) : axis)] = true;
    }
    std::vector<Pass> passes;
    int64_t kept = 1;
    for (size_t end = dims.size(); end > 0;) {
      int64_t size = 1;
      for (; end > 0 && (is_reduced[end - 1] || dims[end - 1] == 1); --end) size *= dims[end - 1];
      if (size != 1) passes.push_back(pass(sdk::product(dims.first(end)), size, kept));
      if (end > 0) kept *= dims[--end];
    }
    if (passes.empty()) passes.push_back(pass(1, 1, kept));
    for (size_t i = 0; i + 1 < passes.size(); ++i) {
      const auto count = static_cast<size_t>(passes[i].shape.outer * passes[i].shape.inner);
      passes[i].result_offset = context.reserve_scratch(count * sizeof(float));
    }
    return passes;
  }

  void run(sdk::RunContext& context, const std::vector<Pass>& passes) const {
    const auto* input = context.input(0).data<const float>();
    ReduceKind kind = kind_;
    int64_t terms = 1;
    for (const Pass& step : passes) {
      const bool is_last = &step == &passes.back();
      float* output =
          is_last ? context.output(0).data<float>() : context.scratch<float>(step.result_offset);
      terms *= step.shape.size;
      const float divisor = is_last && kind_ == ReduceKind::mean ? static_cast<float>(terms) : 1;
      const bool takes_root = is_last && kind_ == ReduceKind::l2;
      for_lines(context, step.shape, common::arithmetic_nanoseconds(flops),
                [&](const Lines& lines, int64_t first, int64_t line) {
                  const auto reduce = TENON_DISPATCH(reduce_lines);
                  reduce(kind, input + first, output + line, lines, divisor, takes_root);
                });
      input = output;
      // Squares are taken once; later passes only add them up.
      if (kind == ReduceKind::sum_square || kind == ReduceKind::l2) kind = ReduceKind::sum;
    }
  }

 private:
  static constexpr double flops = 16;

  static Pass pass(int64_t outer, int64_t size, int64_t inner) {
    return {{std::array{outer, size, inner}, 1}};
  }

  ReduceKind kind_;
  bool noop_with_empty_axes_;
};

}  // namespace

void add_reduce(sdk::Backend& backend) {
  backend.add_kernel<Reduce>("Reduce", TENON_FLOAT32);
}

}  // namespace tenon::cpu
#endif
