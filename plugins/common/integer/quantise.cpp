// Floats to bytes with one scale: the Elementwise that QuantizeLinear becomes, in a single pass.
#include <cmath>

#include "common/cost.hpp"
#include "common/integer/kernels.hpp"
#include "common/integer/runs.hpp"

namespace tenon::common::integer {
namespace {

/// Nothing unless the expression is cast(round(input / scale) + zero point), with or without that
/// zero point.
std::optional<Coding> match_quantising(sdk::Expression expression) {
  const tenon_instruction* step = &expression.back();
  const auto take = [&](tenon_opcode opcode) {
    if (step->opcode != opcode) return false;
    step = &expression[static_cast<size_t>(step->arguments[0])];
    return step->dtype == TENON_FLOAT32;
  };
  const auto take_with_constant = [&](tenon_opcode opcode) -> std::optional<float> {
    if (step->opcode != opcode) return std::nullopt;
    const tenon_instruction& other = expression[static_cast<size_t>(step->arguments[1])];
    if (other.opcode != TENON_OP_CONSTANT || !take(opcode)) return std::nullopt;
    return static_cast<float>(other.immediate.real);
  };
  Coding coding;
  coding.flip = flip_of(step->dtype);
  if (!take(TENON_OP_CAST)) return std::nullopt;
  const float zero = take_with_constant(TENON_OP_ADD).value_or(0);
  if (!take(TENON_OP_ROUND)) return std::nullopt;
  coding.scale = take_with_constant(TENON_OP_DIV).value_or(1);
  const float flipped_zero = zero + static_cast<float>(coding.flip);
  if (step->opcode != TENON_OP_INPUT || zero != std::floor(zero) || flipped_zero < 0 ||
      flipped_zero > UINT8_MAX) {
    return std::nullopt;
  }
  coding.zero_point = static_cast<int32_t>(flipped_zero);
  return coding;
}

class Quantise {
 public:
  static constexpr const char* name = "quantise";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.input_count() != 1 || !match_quantising(node.expression())) {
      return offer.decline("takes only a QuantizeLinear of float32 as a whole");
    }
    const sdk::Operand input = node.input(0);
    if (offer.format() != TENON_FORMAT_PLAIN && (input.rank() != 4 || input.dims()[1] != colours)) {
      return offer.decline("takes only pictures of three channels");
    }
    offer.set_input_format(0, TENON_FORMAT_PLAIN);
    offer.set_cost(step_cost(nanoseconds * hint_count(input), offer.thread_count()));
  }

  explicit Quantise(const sdk::Node& node)
      : coding_(match_quantising(node.expression()).value_or(Coding())) {}

  void run(sdk::RunContext& context) const {
    if (context.output(0).format() != TENON_FORMAT_PLAIN) return run_on_pictures(context);
    const std::span<const float> reals = context.input<float>(0);
    context.parallel_for(reals.size(), grain_for(nanoseconds), [&](size_t begin, size_t end) {
      quantise(&reals[begin], static_cast<int64_t>(end - begin), coding_,
               bytes_of(context.output(0)) + begin);
    });
  }

 private:
  static constexpr int64_t colours = 3;
  static constexpr double nanoseconds = traffic_nanoseconds(sizeof(float));

  void run_on_pictures(sdk::RunContext& context) const {
    constexpr int64_t chunk = 2048;
    const sdk::Tensor input = context.input(0);
    const int64_t area = input.dim(2) * input.dim(3);
    const int64_t chunks = sdk::ceil_div(area, chunk);
    const auto total = static_cast<size_t>(input.dim(0) * chunks);
    const size_t grain = grain_for(nanoseconds * colours * chunk);
    context.parallel_for(total, grain, [&](size_t begin, size_t end) {
      uint8_t planes[colours * chunk];
      for (auto i = static_cast<int64_t>(begin); i < static_cast<int64_t>(end); ++i) {
        const int64_t picture = i / chunks * colours * area;
        const int64_t pixel = i % chunks * chunk;
        const int64_t count = std::min(chunk, area - pixel);
        for (int64_t colour = 0; colour < colours; ++colour) {
          quantise(input.data<const float>() + picture + colour * area + pixel, count, coding_,
                   planes + colour * chunk);
        }
        interleave_colours(planes, chunk, count,
                           bytes_of(context.output(0)) + picture + pixel * colours);
      }
    });
  }

  Coding coding_;
};

}  // namespace

void add_quantise(sdk::Backend& backend, tenon_format format) {
  add_for_bytes<Quantise>(backend, "Elementwise", format);
}

}  // namespace tenon::common::integer
