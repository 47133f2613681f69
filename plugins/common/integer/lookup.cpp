// Any expression from one byte to another, as a table: a quantised activation, or a new scale.
#include <numeric>

#include "common/cost.hpp"
#include "common/integer/kernels.hpp"
#include "common/integer/runs.hpp"
#include "common/scalar_opcodes.hpp"

namespace tenon::common::integer {
namespace {

ByteTable tabulate(sdk::Expression expression) {
  ByteTable table;
  std::iota(table.begin(), table.end(), uint8_t{0});
  std::vector<std::array<Scalar, 256>> values(expression.size());
  for (size_t i = 0; i < expression.size(); ++i) {
    const tenon_instruction& instruction = expression[i];
    if (instruction.opcode == TENON_OP_INPUT) {
      widen(instruction.dtype, table.data(), 1, values[i]);
      continue;
    }
    std::array<const Scalar*, 3> arguments{};
    for (size_t place = 0; place < arguments.size(); ++place) {
      const int32_t argument = instruction.arguments[place];
      if (argument >= 0) arguments.at(place) = values[static_cast<size_t>(argument)].data();
    }
    evaluate(instruction, first_argument_dtype(expression, instruction), arguments, values[i]);
  }
  narrow(expression.back().dtype, values.back(), table.data());
  return table;
}

class Lookup {
 public:
  static constexpr const char* name = "lookup";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.input_count() != 1 || !is_byte(node.input(0).dtype())) {
      return offer.decline("needs one input, of 8 bits");
    }
    for (const tenon_instruction& instruction : node.expression()) {
      if (instruction.opcode == TENON_OP_INPUT) continue;
      if (!can_evaluate(instruction, first_argument_dtype(node.expression(), instruction))) {
        return offer.decline("does not know opcode ", instruction.opcode);
      }
    }
    if (node.input(0).dtype() == node.output(0).dtype()) offer.allow_in_place(0);
    offer.set_cost(step_cost(nanoseconds() * hint_count(node.output(0)), offer.thread_count()));
  }

  explicit Lookup(const sdk::Node& node) : table_(tabulate(node.expression())) {}

  void run(sdk::RunContext& context) const {
    const auto count = static_cast<size_t>(context.output(0).count());
    context.parallel_for(count, grain_for(nanoseconds()), [&](size_t begin, size_t end) {
      look_up(bytes_of(context.input(0)) + begin, static_cast<int64_t>(end - begin), table_,
              bytes_of(context.output(0)) + begin);
    });
  }

 private:
  static double nanoseconds() { return std::min(arithmetic_nanoseconds(32), 0.5); }

  ByteTable table_;
};

}  // namespace

void add_lookup(sdk::Backend& backend, tenon_format format) {
  add_for_bytes<Lookup>(backend, "Elementwise", format);
}

}  // namespace tenon::common::integer
