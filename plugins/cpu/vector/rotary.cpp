// RotaryEmbedding in float32: turns each pair of a head's features by its token's angle.
#include "cpu/vector/rotary.hpp"

#include <tenon/sdk/broadcast.hpp>

#include "common/checked_index.hpp"
#include "common/cost.hpp"
#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/rotary.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

HWY_FLATTEN void rotate_halves(const RotaryHead head) {
  for_vectors(head.pairs, [&](int64_t i, auto access) HWY_ATTR {
    const Floats low = access.load(head.input.data + i);
    const Floats high = access.load(head.input.data + head.pairs + i);
    const Floats cosine = access.load(head.cosines.data + i);
    const Floats sine = access.load(head.sines.data + i);
    access.store(hn::NegMulAdd(high, sine, hn::Mul(low, cosine)), head.output + i);
    access.store(hn::MulAdd(low, sine, hn::Mul(high, cosine)), head.output + head.pairs + i);
  });
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(rotate_halves);

void rotate_one_by_one(const RotaryHead& head, bool is_interleaved) {
  for (int64_t i = 0; i < head.pairs; ++i) {
    const int64_t low = is_interleaved ? 2 * i : i;
    const int64_t high = is_interleaved ? low + 1 : low + head.pairs;
    head.output[low] = head.input[low] * head.cosines[i] - head.input[high] * head.sines[i];
    head.output[high] = head.input[low] * head.sines[i] + head.input[high] * head.cosines[i];
  }
}

class Rotary {
 public:
  static constexpr const char* name = "rotary";

  /// The strides of the input or the output.
  struct HeadStrides {
    HeadStrides(const sdk::Tensor& tensor, int64_t size) {
      const sdk::PerAxis given = tensor.strides();
      const bool is_packed = tensor.rank() == 3;
      item = given[0];
      feature = given[tensor.rank() - 1];
      token = given[is_packed ? 1 : 2];
      head = is_packed ? size * feature : given[1];
    }

    int64_t item;
    int64_t token;
    int64_t head;
    int64_t feature;
  };

  struct State {
    int64_t tokens;  // of one item
    int64_t heads;
    int64_t size;
    HeadStrides input;
    HeadStrides output;
    /// By item, token and pair; or, with positions, by nothing, position and pair.
    sdk::PerAxis cosines;
    sdk::PerAxis sines;
    sdk::PerAxis positions;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.has_input(3) && node.input(3).dtype() != TENON_INT64) {
      return offer.decline("the positions are not int64");
    }
    for (size_t i = 0; i < node.input_count(); ++i) offer.allow_strides(i);
    offer_cost(node, offer, flops);
  }

  explicit Rotary(const sdk::Node& node)
      : heads_(node.attribute<int64_t>("num_heads", 0)),
        is_interleaved_(node.attribute<int64_t>("interleaved") != 0) {}

  State resize(sdk::ResizeContext& context) const {
    const sdk::Tensor x = context.input(0);
    const bool is_packed = x.rank() == 3;
    const int64_t size = is_packed ? x.dim(2) / heads_ : x.dim(3);
    return {x.dim(is_packed ? 1 : 2),
            is_packed ? heads_ : x.dim(1),
            size,
            {x, size},
            {context.output(0), size},
            sdk::broadcast_strides(context.input(1), 3),
            sdk::broadcast_strides(context.input(2), 3),
            context.has_input(3) ? sdk::broadcast_strides(context.input(3), 2) : sdk::PerAxis()};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const int64_t count = context.input(0).dim(0) * state.tokens;
    const auto elements = static_cast<double>(state.heads * state.size);
    const size_t grain = common::grain_for(common::arithmetic_nanoseconds(flops * elements));
    context.parallel_for(static_cast<size_t>(count), grain, [&](size_t begin, size_t end) {
      for (auto i = static_cast<int64_t>(begin); i < static_cast<int64_t>(end); ++i) {
        rotate_token(context, state, i / state.tokens, i % state.tokens);
      }
    });
  }

 private:
  static constexpr double flops = 32;

  static int64_t table_row(const sdk::RunContext& context, const State& state, int64_t item,
                           int64_t token) {
    if (!context.has_input(3)) return token;
    const int64_t at = item * state.positions[0] + token * state.positions[1];
    return common::checked_index(context.input(3).data<const int64_t>()[at],
                                 context.input(1).dim(0));
  }

  void rotate_token(const sdk::RunContext& context, const State& state, int64_t item,
                    int64_t token) const {
    const int64_t row = table_row(context, state, item, token);
    const auto table = [&](size_t input, const sdk::PerAxis& strides) {
      const float* first = context.input(input).data<const float>();
      return SpacedFloats{first + item * strides[0] + row * strides[1], strides[2]};
    };
    const float* input = context.input(0).data<const float>();
    RotaryHead head{
        {input + item * state.input.item + token * state.input.token, state.input.feature},
        table(1, state.cosines),
        table(2, state.sines),
        context.output(0).data<float>() + item * state.output.item + token * state.output.token,
        context.input(1).dims().back()};
    const bool suits_vectors = !is_interleaved_ && head.input.stride == 1 &&
                               head.cosines.stride == 1 && head.sines.stride == 1;
    for (int64_t i = 0; i < state.heads; ++i) {
      if (suits_vectors) {
        TENON_DISPATCH(rotate_halves)(head);
      } else {
        rotate_one_by_one(head, is_interleaved_);
      }
      for (int64_t j = 2 * head.pairs; j < state.size; ++j) head.output[j] = head.input[j];
      head.input.data += state.input.head;
      head.output += state.output.head;
    }
  }

  int64_t heads_;
  bool is_interleaved_;
};

}  // namespace

void add_rotary(sdk::Backend& backend) {
  backend.add_kernel<Rotary>("RotaryEmbedding", TENON_FLOAT32);
}

}  // namespace tenon::cpu
#endif
