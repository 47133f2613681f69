// Elementwise: interprets the expression, an instruction at a time over a block of elements.
#include <algorithm>
#include <vector>

#include "common/scalar_opcodes.hpp"
#include "cpu/reference/broadcast_rows.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

using common::first_argument_dtype;
using common::Scalar;

constexpr int64_t largest_block = 256;

/// Reads the elements of an input that belong to the output's, from number `first` on.
void read(const sdk::Tensor& input, const BroadcastRows& rows, int64_t first,
          std::span<Scalar> target) {
  const size_t element_size = sdk::byte_size(input.dtype());
  rows.visit(first, first + std::ssize(target),
             [&](int64_t position, int64_t offset, int64_t length) {
               common::widen(input.dtype(), input.bytes() + offset * element_size, rows.stride(),
                             target.subspan(position - first, length));
             });
}

class Elementwise {
 public:
  struct State {
    int64_t block;
    std::vector<BroadcastRows> inputs;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    for (const tenon_instruction& instruction : node.expression()) {
      if (instruction.opcode == TENON_OP_INPUT) continue;
      if (!common::can_evaluate(instruction,
                                first_argument_dtype(node.expression(), instruction))) {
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
      state.inputs.emplace_back(context.input(i).dims(), output.dims());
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
        read(context.input(input), state.inputs[input], first, results);
      } else {
        const auto [x, y, z] = instruction.arguments;
        common::evaluate(instruction, first_argument_dtype(expression_, instruction),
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
