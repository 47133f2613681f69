// ArgReduce on float32. A NaN beats every number.
#include <algorithm>
#include <cmath>
#include <string>

#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/arg_reduce.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

/// The lanes that equal `best`, counting a NaN as equal to it.
HWY_INLINE hn::Mask<Tag> ties(Floats x, Floats best) {
  return hn::Or(hn::Eq(x, best), hn::IsNaN(x));
}

HWY_INLINE int64_t find_in_row(const float* row, int64_t size, Floats best, bool from_end) {
  // Skips whole vectors that hold no winner, then single elements.
  int64_t skipped = 0;
  for (; skipped + lanes <= size; skipped += lanes) {
    const float* next = from_end ? row + size - skipped - lanes : row + skipped;
    if (!hn::AllFalse(d, ties(hn::LoadU(d, next), best))) break;
  }
  int64_t index = from_end ? size - 1 - skipped : skipped;
  while (row[index] != hn::GetLane(best) && !std::isnan(row[index])) index += from_end ? -1 : 1;
  return index;
}

template <class Fold>
HWY_FLATTEN void search_lines(const float* input, int64_t* output, Lines lines, bool from_end) {
  if (lines.stride == 1) {
    for (int64_t row = 0; row < lines.count; ++row, input += lines.size) {
      output[row] =
          find_in_row(input, lines.size, fold_elements<Fold>(input, lines.size), from_end);
    }
    return;
  }
  for_vectors(lines.count, [&](int64_t column, auto access) HWY_ATTR {
    const hn::RebindToUnsigned<Tag> du;
    const float* from = input + column;
    Floats best = hn::Set(d, Fold::identity);
    auto winners = hn::Zero(du);
    // The last to tie with the best so far wins, so the preferred end comes last.
    for (int64_t step = 0; step < lines.size; ++step) {
      const int64_t i = from_end ? step : lines.size - 1 - step;
      const Floats x = access.load(from + i * lines.stride);
      best = Fold::combine(best, x);
      const auto index = hn::Set(du, static_cast<uint32_t>(i));
      winners = hn::IfThenElse(hn::RebindMask(du, ties(x, best)), index, winners);
    }
    HWY_ALIGN uint32_t indices[lanes];
    hn::Store(winners, du, indices);
    std::copy_n(indices, access.count, output + column);
  });
}

void search(const float* input, int64_t* output, const Lines& lines, bool is_max, bool from_end) {
  if (is_max) return search_lines<Greatest>(input, output, lines, from_end);
  search_lines<Least>(input, output, lines, from_end);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(search);

class ArgReduce {
 public:
  static constexpr const char* name = "arg-reduce";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.input(0).dtype() != TENON_FLOAT32) return offer.decline("the input is not float32");
    offer_cost(node, offer, flops);
  }

  explicit ArgReduce(const sdk::Node& node)
      : axis_(node.attribute<int64_t>("axis")),
        is_max_(node.attribute<std::string>("kind") == "max"),
        prefers_last_(node.attribute<bool>("select_last_index")) {}

  sdk::AroundAxis resize(sdk::ResizeContext& context) const {
    const sdk::AroundAxis shape(context.input(0).dims(), axis_);
    if (shape.size == 0) sdk::fail(TENON_ERROR_INVALID_INPUT, "the axis is empty");
    if (shape.inner != 1 && shape.size > int64_t{UINT32_MAX}) {
      sdk::fail(TENON_ERROR_UNSUPPORTED, "only the last axis may have 2^32 elements or more");
    }
    return shape;
  }

  void run(sdk::RunContext& context, const sdk::AroundAxis& shape) const {
    const auto* input = context.input(0).data<const float>();
    auto* output = context.output(0).data<int64_t>();
    for_lines(context, shape, common::arithmetic_nanoseconds(flops),
              [&](const Lines& lines, int64_t first, int64_t line) {
                TENON_DISPATCH(search)(input + first, output + line, lines, is_max_, prefers_last_);
              });
  }

 private:
  static constexpr double flops = 24;

  int64_t axis_;
  bool is_max_;
  bool prefers_last_;
};

}  // namespace

void add_arg_reduce(sdk::Backend& backend) {
  backend.add_kernel<ArgReduce>("ArgReduce", TENON_INT64);
}

}  // namespace tenon::cpu
#endif
