// Quantised Add, Sub and Mul, with any broadcasting.
#include "common/integer/arithmetic.hpp"

#include <algorithm>
#include <cmath>

#include "common/cost.hpp"
#include "common/integer/kernels.hpp"

namespace tenon::common::integer {
namespace {

constexpr double flops = 28;

class Arithmetic {
 public:
  static constexpr const char* name = "quantised-arithmetic";
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!can_combine(node)) {
      return offer.decline("needs 8-bit operands of like scales, and no epilogue but a clamp");
    }
    for (const size_t i : {0, 1}) {
      if (node.input(i).rank() != node.output(0).rank()) continue;
      offer.set_input_format(i, offer.format());
      if (node.input(i).dtype() == node.output(0).dtype()) offer.allow_in_place(i);
    }
    const double nanoseconds = arithmetic_nanoseconds(flops * hint_count(node.output(0)));
    offer.set_cost(step_cost(nanoseconds, offer.thread_count()));
  }

  explicit Arithmetic(const sdk::Node& node) : combination_(combination_of(node)) {}

  static Combiner resize(sdk::ResizeContext& context) {
    return {context.input(0), context.input(1), context.output(0)};
  }

  void run(sdk::RunContext& context, const Combiner& combiner) const {
    combiner.run(context, context.input(0).bytes(), context.input(1).bytes(), combination_);
  }

 private:
  Combination combination_;
};

}  // namespace

bool can_combine(const sdk::Node& node) {
  if (!is_coded(node.input(0)) || !is_coded(node.input(1)) || !result_coding(node)) return false;
  // The terms of a sum cancel in float32, which leaves an error of 2^-16 of the larger factor.
  constexpr float most_factor = 1024;
  const Combination how = combination_of(node);
  return how.multiplies || std::max(std::abs(how.a_factor), std::abs(how.b_factor)) <= most_factor;
}

Combination combination_of(const sdk::Node& node, size_t first) {
  const Coding a(node.input(first));
  const Coding b(node.input(1 - first));
  const Coding result = result_coding(node).value_or(Coding());
  const bool multiplies = node.op() == "Mul";
  const auto a_factor =
      static_cast<float>(double{a.scale} * (multiplies ? b.scale : 1) / result.scale);
  const float b_factor = (node.op() == "Sub" ? -b.scale : b.scale) / result.scale;
  const double shift = -double{a_factor} * a.zero_point - double{b_factor} * b.zero_point;
  return {multiplies, a_factor, b_factor, static_cast<float>(shift), a, b, result};
}

Combiner::Combiner(const sdk::Tensor& a, const sdk::Tensor& b, const sdk::Tensor& output)
    : walks_{Walk(a, output.dims(), output.format()), Walk(b, output.dims(), output.format())} {}

void Combiner::run(sdk::RunContext& context, const std::byte* a, const std::byte* b,
                   const Combination& combination) const {
  constexpr int64_t longest_block = 4096;
  const auto total = static_cast<size_t>(context.output(0).count());
  const size_t grain = grain_for(arithmetic_nanoseconds(flops));
  context.parallel_for(total, grain, [&](size_t first, size_t last) {
    std::byte buffers[2][longest_block + pattern_length];
    const auto end = static_cast<int64_t>(last);
    for (auto begin = static_cast<int64_t>(first); begin < end;) {
      int64_t count = std::min(longest_block, end - begin);
      for (const Walk& walk : walks_) {
        if (walk.stretch() != 0) count = std::min(count, walk.stretch() - begin % walk.stretch());
      }
      combine(walks_[0].read(a, begin, count, buffers[0]),
              walks_[1].read(b, begin, count, buffers[1]), count, combination,
              bytes_of(context.output(0)) + begin);
      begin += count;
    }
  });
}

void add_arithmetic(sdk::Backend& backend, tenon_format format) {
  for (const char* op : {"Add", "Sub", "Mul"}) add_for_bytes<Arithmetic>(backend, op, format);
}

}  // namespace tenon::common::integer
