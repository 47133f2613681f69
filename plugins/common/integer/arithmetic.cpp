// Quantised Add, Sub and Mul, with any broadcasting.
#include "common/cost.hpp"
#include "common/expression/walk.hpp"
#include "common/integer/kernels.hpp"
#include "common/integer/runs.hpp"

namespace tenon::common::integer {
namespace {

Combination combination_of(const sdk::Node& node) {
  const Coding a(node.input(0));
  const Coding b(node.input(1));
  const Coding result = result_coding(node).value_or(Coding());
  const bool multiplies = node.op() == "Mul";
  const auto a_factor =
      static_cast<float>(double{a.scale} * (multiplies ? b.scale : 1) / result.scale);
  const float b_factor = (node.op() == "Sub" ? -b.scale : b.scale) / result.scale;
  const double shift = -double{a_factor} * a.zero_point - double{b_factor} * b.zero_point;
  return {multiplies, a_factor, b_factor, static_cast<float>(shift), a, b, result};
}

class Arithmetic {
 public:
  static constexpr const char* name = "quantised-arithmetic";
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  using State = std::array<Walk, 2>;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!is_coded(node.input(0)) || !is_coded(node.input(1)) || !result_coding(node)) {
      return offer.decline("needs operands quantised to 8 bits, and no epilogue but a clamp");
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

  static State resize(sdk::ResizeContext& context) {
    const sdk::Tensor output = context.output(0);
    return {Walk(context.input(0), output.dims(), output.format()),
            Walk(context.input(1), output.dims(), output.format())};
  }

  void run(sdk::RunContext& context, const State& walks) const {
    const auto count = static_cast<size_t>(context.output(0).count());
    context.parallel_for(
        count, grain_for(arithmetic_nanoseconds(flops)), [&](size_t begin, size_t end) {
          run_range(context, walks, static_cast<int64_t>(begin), static_cast<int64_t>(end));
        });
  }

 private:
  static constexpr double flops = 28;
  static constexpr int64_t longest_block = 4096;

  void run_range(const sdk::RunContext& context, const State& walks, int64_t begin,
                 int64_t end) const {
    std::byte buffers[2][longest_block + pattern_length];
    while (begin < end) {
      int64_t count = std::min(longest_block, end - begin);
      for (const Walk& walk : walks) {
        if (walk.stretch() != 0) count = std::min(count, walk.stretch() - begin % walk.stretch());
      }
      combine(walks[0].read(context.input(0).bytes(), begin, count, buffers[0]),
              walks[1].read(context.input(1).bytes(), begin, count, buffers[1]), count,
              combination_, bytes_of(context.output(0)) + begin);
      begin += count;
    }
  }

  Combination combination_;
};

}  // namespace

void add_arithmetic(sdk::Backend& backend, tenon_format format) {
  for (const char* op : {"Add", "Sub", "Mul"}) add_for_bytes<Arithmetic>(backend, op, format);
}

}  // namespace tenon::common::integer
