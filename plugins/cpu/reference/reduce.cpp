// Reduce, which folds the input into one wide total for each output, and ArgReduce.
#include <algorithm>
#include <limits>

#include "cpu/reference/broadcast_rows.hpp"
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/lines.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

/// log(exp(x) + exp(y)), without overflow.
double log_add_exp(double x, double y) {
  if (x == y) return x + std::log(2.0);
  return std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)));
}

class Reduce {
 public:
  explicit Reduce(const sdk::Node& node)
      : kind_(node.choice<Kind>("kind", {"sum", "mean", "max", "min", "prod", "sum_square", "l1",
                                         "l2", "log_sum_exp"})),
        noop_with_empty_axes_(node.attribute<bool>("noop_with_empty_axes")) {}

  BroadcastRows resize(sdk::ResizeContext& context) const {
    const sdk::Dims input = context.input(0).dims();
    const sdk::Dims axes = context.has_input(1) ? context.input<int64_t>(1) : sdk::Dims();
    sdk::PerAxis reduced{};
    std::copy(input.begin(), input.end(), reduced.begin());
    if (axes.empty() && !noop_with_empty_axes_) reduced.fill(1);
    for (const int64_t axis : axes) reduced[axis < 0 ? axis + input.size() : axis] = 1;
    context.reserve_scratch(context.output(0).count() * sizeof(double));
    return {{reduced.data(), input.size()}, input};
  }

  void run(sdk::RunContext& context, const BroadcastRows& rows) const {
    if (kind_ == Kind::l2 || kind_ == Kind::log_sum_exp) return reduce<double>(context, rows);
    visit_wide(context.output(0).dtype(), [&]<class Wide>(Wide) { reduce<Wide>(context, rows); });
  }

 private:
  enum class Kind : uint8_t { sum, mean, max, min, prod, sum_square, l1, l2, log_sum_exp };

  template <class Wide>
  void reduce(const sdk::RunContext& context, const BroadcastRows& rows) const {
    const Reader<Wide> input(context.input(0));
    const Writer<Wide> output(context.output(0));
    const int64_t input_count = context.input(0).count();
    const int64_t output_count = context.output(0).count();
    auto* totals = context.scratch<Wide>();
    std::fill_n(totals, output_count, identity<Wide>(context.output(0).dtype()));
    rows.visit(0, input_count, [&](int64_t source, int64_t target, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        Wide& total = totals[target + i * rows.stride()];
        total = fold(total, input[source + i]);
      }
    });
    const int64_t terms = input_count / output_count;
    for (int64_t i = 0; i < output_count; ++i) output.set(i, finish(totals[i], terms));
  }

  template <class Wide>
  Wide identity(tenon_dtype dtype) const {
    if (kind_ == Kind::max || kind_ == Kind::min) {
      return extreme_of_nothing<Wide>(dtype, kind_ == Kind::max);
    }
    if (kind_ == Kind::log_sum_exp) return -std::numeric_limits<Wide>::infinity();
    return kind_ == Kind::prod ? 1 : 0;
  }

  template <class Wide>
  Wide fold(Wide total, Wide x) const {
    switch (kind_) {
      case Kind::sum:
      case Kind::mean:
        return wrapping_add(total, x);
      case Kind::max:
      case Kind::min:
        return beats(x, total, kind_ == Kind::max) ? x : total;
      case Kind::prod:
        return wrapping_multiply(total, x);
      case Kind::sum_square:
      case Kind::l2:
        return wrapping_add(total, wrapping_multiply(x, x));
      case Kind::l1:
        return wrapping_add(total, x < Wide{0} ? wrapping_multiply(x, static_cast<Wide>(-1)) : x);
      case Kind::log_sum_exp:
        break;
    }
    return static_cast<Wide>(log_add_exp(static_cast<double>(total), static_cast<double>(x)));
  }

  /// The mean of no integers is 0, and that of no floats NaN.
  template <class Wide>
  Wide finish(Wide total, int64_t terms) const {
    if (kind_ == Kind::l2) return static_cast<Wide>(std::sqrt(total));
    if (kind_ != Kind::mean || (terms == 0 && std::is_integral_v<Wide>)) return total;
    return total / static_cast<Wide>(terms);
  }

  Kind kind_;
  bool noop_with_empty_axes_;
};

struct ArgReduce {
  explicit ArgReduce(const sdk::Node& node)
      : axis(node.attribute<int64_t>("axis")),
        is_max(node.attribute<std::string>("kind") == "max"),
        prefers_last(node.attribute<bool>("select_last_index")) {}

  void run(sdk::RunContext& context) const {
    const Lines lines(context.input(0).dims(), axis);
    const std::span<int64_t> output = context.output<int64_t>(0);
    visit_wide(context.input(0).dtype(), [&]<class Wide>(Wide) {
      const Reader<Wide> input(context.input(0));
      for (int64_t i = 0; i < lines.count(); ++i) output[i] = winner(input, lines[i]);
    });
  }

  template <class Wide>
  int64_t winner(const Reader<Wide>& input, const Line& line) const {
    int64_t index = 0;
    Wide best = input[line[0]];
    for (int64_t i = 1; i < line.size; ++i) {
      const Wide value = input[line[i]];
      if (prefers_last ? beats(best, value, is_max) : !beats(value, best, is_max)) continue;
      best = value;
      index = i;
    }
    return index;
  }

  int64_t axis;
  bool is_max;
  bool prefers_last;
};

}  // namespace

void add_reductions(sdk::Backend& backend) {
  backend.add_kernel<Reduce>("Reduce", TENON_DTYPE_ANY);
  backend.add_kernel<ArgReduce>("ArgReduce", TENON_INT64);
}

}  // namespace tenon::reference
