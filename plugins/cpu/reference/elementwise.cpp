// Elementwise: interprets the expression, an instruction at a time over a block of elements.
#include <tenon/sdk/broadcast.hpp>

#include <algorithm>
#include <vector>

#include "common/scalar_opcodes.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

using common::Scalar;

constexpr int64_t largest_block = 256;

tenon_dtype argument_dtype(sdk::Expression expression, const tenon_instruction& instruction) {
  const int32_t first = instruction.arguments[0];
  return first < 0 ? instruction.dtype : expression[first].dtype;
}

/// An input broadcast to the output, with neighbouring axes merged so that its rows are long.
class BroadcastView {
 public:
  BroadcastView(const sdk::Tensor& input, sdk::Dims output) {
    const sdk::PerAxis strides = sdk::broadcast_strides(input, output.size());
    for (size_t axis = 0; axis < output.size(); ++axis) {
      if (output[axis] == 1) continue;
      const bool continues = dims_[last_] == 1 || strides_[last_] == strides[axis] * output[axis];
      if (!continues) dims_[++last_] = 1;
      dims_[last_] *= output[axis];
      strides_[last_] = strides[axis];
    }
  }

  /// Reads the elements that belong to the output's, from number `first` on.
  void read(const sdk::Tensor& input, int64_t first, std::span<Scalar> target) const {
    const auto element_size = static_cast<int64_t>(sdk::byte_size(input.dtype()));
    while (!target.empty()) {
      const int64_t offset = sdk::strided_offset(first, {dims_.data(), last_ + 1}, strides_);
      const int64_t count = std::min(std::ssize(target), dims_[last_] - first % dims_[last_]);
      common::widen(input.dtype(), input.bytes() + offset * element_size, strides_[last_],
                    target.first(count));
      target = target.subspan(count);
      first += count;
    }
  }

 private:
  size_t last_ = 0;
  sdk::PerAxis dims_{1};
  sdk::PerAxis strides_{};
};

class Elementwise {
 public:
  struct State {
    int64_t block;
    std::vector<BroadcastView> inputs;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    for (const tenon_instruction& instruction : node.expression()) {
      if (instruction.opcode == TENON_OP_INPUT) continue;
      if (!common::can_evaluate(instruction, argument_dtype(node.expression(), instruction))) {
        return offer.decline("opcode ", instruction.opcode, " has no meaning for ",
                             sdk::dtype_name(instruction.dtype));
      }
    }
  }

  explicit Elementwise(const sdk::Node& node)
      : expression_(node.expression().begin(), node.expression().end()) {}

  State resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    State state{std::min(output.count(), largest_block)};
    state.inputs.reserve(context.input_count());
    for (size_t i = 0; i < context.input_count(); ++i) {
      state.inputs.emplace_back(context.input(i), output.dims());
    }
    context.reserve_scratch(expression_.size() * state.block * sizeof(Scalar));
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    const sdk::Tensor output = context.output(0);
    const int64_t count = output.count();
    for (int64_t first = 0; first < count; first += state.block) {
      const auto results = run_block(context, state, first, std::min(state.block, count - first));
      common::narrow(output.dtype(), results,
                     output.bytes() + sdk::byte_size(output.dtype(), first));
    }
  }

 private:
  /// The scratch memory holds a block of values for each instruction.
  std::span<const Scalar> run_block(sdk::RunContext& context, const State& state, int64_t first,
                                    size_t count) const {
    const auto values_of = [&](int64_t instruction) {
      return instruction < 0 ? nullptr : context.scratch<Scalar>() + instruction * state.block;
    };
    std::span<Scalar> results;
    for (int64_t i = 0; i < std::ssize(expression_); ++i) {
      const tenon_instruction& instruction = expression_[i];
      results = {values_of(i), count};
      if (instruction.opcode == TENON_OP_INPUT) {
        const auto input = static_cast<size_t>(instruction.immediate.integer);
        state.inputs[input].read(context.input(input), first, results);
      } else {
        const auto [x, y, z] = instruction.arguments;
        common::evaluate(instruction, argument_dtype(expression_, instruction),
                         {values_of(x), values_of(y), values_of(z)}, results);
      }
    }
    return results;
  }

  std::vector<tenon_instruction> expression_;
};

}  // namespace

void add_elementwise(sdk::Backend& backend) {
  backend.add_kernel<Elementwise>("Elementwise", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
