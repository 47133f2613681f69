// Softmax and its logarithm along any axis, in float32.
#include <algorithm>

#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/softmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

/// Each pass covers several rows, so that one row's folds do not hold up the next.
template <bool is_log>
HWY_FLATTEN void softmax_rows(const float* input, float* output, int64_t count, int64_t size) {
  constexpr int64_t most_rows = 8;
  const int64_t together = size <= 512 ? most_rows : 1;
  for (; count > 0; count -= together, input += together * size, output += together * size) {
    const int64_t group = std::min(together, count);
    Floats highest[most_rows];
    Floats sums[most_rows];
    for (int64_t row = 0; row < group; ++row) {
      highest[row] = fold_elements<GreatestNumber>(input + row * size, size);
    }
    for (int64_t row = 0; row < group; ++row) {
      const float* from = input + row * size;
      float* to = output + row * size;
      const Floats shift = highest[row];
      sums[row] = fold_row<Sum>(size, [&](int64_t i, auto access) HWY_ATTR {
        const Floats shifted = hn::Sub(access.load(from + i), shift);
        const Floats power = exp_bounded(d, shifted);
        access.store(is_log ? shifted : power, to + i);
        return power;
      });
    }
    for (int64_t row = 0; row < group; ++row) {
      float* to = output + row * size;
      const Floats norm = is_log ? log(d, sums[row]) : hn::Set(d, 1 / hn::GetLane(sums[row]));
      for_vectors(size, [&](int64_t i, auto access) HWY_ATTR {
        const Floats value = access.load(to + i);
        access.store(is_log ? hn::Sub(value, norm) : hn::Mul(value, norm), to + i);
      });
    }
  }
}

template <bool is_log>
HWY_FLATTEN void softmax_columns(const float* input, float* output, Lines lines) {
  const int64_t length = lines.size * lines.stride;
  for_vectors(lines.count, [&](int64_t first, auto access) HWY_ATTR {
    Floats highest = hn::Set(d, -infinity);
    for (int64_t i = first; i < length; i += lines.stride) {
      highest = hn::Max(highest, access.load(input + i));
    }
    Floats sum = hn::Zero(d);
    for (int64_t i = first; i < length; i += lines.stride) {
      const Floats shifted = hn::Sub(access.load(input + i), highest);
      const Floats power = exp_bounded(d, shifted);
      access.store(is_log ? shifted : power, output + i);
      sum = hn::Add(sum, power);
    }
    const Floats norm = is_log ? log(d, sum) : hn::Div(hn::Set(d, 1.0F), sum);
    for (int64_t i = first; i < length; i += lines.stride) {
      const Floats value = access.load(output + i);
      access.store(is_log ? hn::Sub(value, norm) : hn::Mul(value, norm), output + i);
    }
  });
}

constexpr int64_t longest_short_row = 6;

/// Rows that would leave most lanes idle are turned into columns and back.
template <bool is_log>
void softmax_short_rows(const float* input, float* output, int64_t count, int64_t size) {
  constexpr int64_t together = 128;
  HWY_ALIGN float columns[longest_short_row * together];
  for (; count > 0; count -= together, input += together * size, output += together * size) {
    const int64_t group = std::min(together, count);
    for (int64_t i = 0; i < size; ++i) {
      HWY_UNROLL(4)
      for (int64_t row = 0; row < group; ++row) columns[i * together + row] = input[row * size + i];
    }
    softmax_columns<is_log>(columns, columns, {group, size, together});
    for (int64_t i = 0; i < size; ++i) {
      HWY_UNROLL(4)
      for (int64_t row = 0; row < group; ++row)
        output[row * size + i] = columns[i * together + row];
    }
  }
}

template <bool is_log>
void softmax_of(const float* input, float* output, const Lines& lines) {
  if (lines.stride != 1) return softmax_columns<is_log>(input, output, lines);
  if (lines.size > longest_short_row || lines.count < lanes) {
    return softmax_rows<is_log>(input, output, lines.count, lines.size);
  }
  softmax_short_rows<is_log>(input, output, lines.count, lines.size);
}

/// `output` may be `input`.
void softmax_lines(const float* input, float* output, const Lines& lines, bool is_log) {
  is_log ? softmax_of<true>(input, output, lines) : softmax_of<false>(input, output, lines);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(softmax_lines);

class Softmax {
 public:
  static constexpr const char* name = "softmax";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    offer.allow_in_place(0);
    offer_cost(node, offer, flops);
  }

  explicit Softmax(const sdk::Node& node)
      : axis_(node.attribute<int64_t>("axis")), is_log_(node.attribute<bool>("log")) {}

  sdk::AroundAxis resize(sdk::ResizeContext& context) const {
    return {context.input(0).dims(), axis_};
  }

  void run(sdk::RunContext& context, const sdk::AroundAxis& shape) const {
    const auto* input = context.input(0).data<const float>();
    auto* output = context.output(0).data<float>();
    for_lines(context, shape, common::arithmetic_nanoseconds(flops),
              [&](const Lines& lines, int64_t first, int64_t /*line*/) {
                TENON_DISPATCH(softmax_lines)(input + first, output + first, lines, is_log_);
              });
  }

 private:
  static constexpr double flops = 48;

  int64_t axis_;
  bool is_log_;
};

}  // namespace

void add_softmax(sdk::Backend& backend) {
  backend.add_kernel<Softmax>("Softmax", TENON_FLOAT32);
}

}  // namespace tenon::cpu
#endif
