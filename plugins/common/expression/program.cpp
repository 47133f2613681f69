// Compiles an expression: picks a loop for each instruction and a buffer for each value.
#include "common/expression/program.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "common/cost.hpp"
#include "common/expression/simplify.hpp"

namespace tenon::common {
namespace {

/// An instruction becomes at most three values.
constexpr size_t most_instructions = (Program::most_values - 1) / 3;

std::optional<Carrier> carrier_of(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT32:
    case TENON_FLOAT16:
    case TENON_BFLOAT16:
      return Carrier::float32;
    case TENON_BOOL:
    case TENON_INT8:
    case TENON_UINT8:
    case TENON_INT16:
    case TENON_UINT16:
    case TENON_INT32:
      return Carrier::int32;
    case TENON_INT64:
      return Carrier::int64;
    default:
      return std::nullopt;
  }
}

/// For a dtype that has one.
Carrier carrier(const tenon_instruction& instruction) {
  return carrier_of(instruction.dtype).value_or(Carrier::float32);
}

bool is_source(const tenon_instruction& instruction) {
  return instruction.opcode == TENON_OP_INPUT || instruction.opcode == TENON_OP_RESULT;
}

/// Whether an instruction does arithmetic, as opposed to reading or converting a value.
bool computes(const tenon_instruction& instruction) {
  return instruction.arguments[0] >= 0 && instruction.opcode != TENON_OP_CAST;
}

/// The argument whose dtype decides how an instruction computes.
const tenon_instruction& last_argument(sdk::Expression expression, const tenon_instruction& user) {
  const int32_t* arguments = user.arguments;
  const int place = arguments[2] >= 0 ? 2 : (arguments[1] >= 0 ? 1 : 0);
  return expression[static_cast<size_t>(arguments[place])];
}

/// For an instruction that computes; null if there is none.
Loop loop_for(sdk::Expression expression, const tenon_instruction& instruction) {
  const tenon_instruction& argument = last_argument(expression, instruction);
  tenon_opcode opcode = instruction.opcode;
  if (argument.dtype == TENON_BOOL && opcode == TENON_OP_NOT) opcode = logical_not;
  const bool is_logical = opcode == logical_not || opcode >= TENON_OP_MIN;
  if (argument.dtype == TENON_BOOL && !is_logical) return nullptr;
  return find_loop(opcode, carrier(argument));
}

template <class T>
Program::Pattern pattern_of(T value) {
  Program::Pattern pattern{};
  for (size_t i = 0; i < pattern_length; ++i) {
    std::memcpy(&pattern.bytes[i * sizeof value], &value, sizeof value);
  }
  return pattern;
}

Program::Pattern constant_pattern(const tenon_instruction& constant) {
  if (sdk::is_float(constant.dtype)) return pattern_of(static_cast<float>(constant.immediate.real));
  if (constant.dtype == TENON_INT64) return pattern_of(constant.immediate.integer);
  return pattern_of(static_cast<int32_t>(constant.immediate.integer));
}

class Compiler {
 public:
  Compiler(sdk::Expression expression, Program& program)
      : expression_(simplified(expression)),
        program_(program),
        leaves_(expression_.size()),
        carried_(expression_.size()) {}

  void compile() {
    number_leaves();
    const tenon_instruction& last = expression_.back();
    const Value result = compute(expression_.size() - 1);
    if (const Loop narrow = narrowing_loop(last.dtype)) {
      add_step(narrow, result);
    } else if (program_.steps.empty()) {
      add_step(find_loop(copy, carrier(last)), result);
    }
    program_.output_element = sdk::byte_size(last.dtype);
    assign_buffers();
  }

 private:
  using Value = uint16_t;

  void number_leaves() {
    for (size_t i = 0; i < expression_.size(); ++i) {
      const tenon_instruction& instruction = expression_[i];
      if (instruction.dtype == TENON_INT64) program_.widest_element = sizeof(int64_t);
      if (!is_source(instruction)) continue;
      const auto input = static_cast<int32_t>(instruction.immediate.integer);
      program_.sources.push_back({instruction.opcode == TENON_OP_INPUT ? input : Program::result});
      leaves_[i] = leaf_count_++;
    }
    for (size_t i = 0; i < expression_.size(); ++i) {
      if (expression_[i].opcode != TENON_OP_CONSTANT) continue;
      program_.constants.push_back(constant_pattern(expression_[i]));
      leaves_[i] = leaf_count_++;
    }
  }

  Value add_step(const Program::Step& step) {
    program_.steps.push_back(step);
    return static_cast<Value>(leaf_count_ + program_.steps.size() - 1);
  }

  /// A step with one argument; none if `loop` is null.
  Value add_step(Loop loop, Value x, const Activation& activation = {}) {
    return loop == nullptr ? x : add_step({loop, {x, x, x}, 0, activation});
  }

  /// An instruction's value in its carrier, rounded or wrapped as its dtype demands.
  Value carry(int32_t argument) {
    const auto index = static_cast<size_t>(argument);
    if (const std::optional<Value> known = carried_[index]) return *known;
    const tenon_instruction& instruction = expression_[index];
    Value value = compute(index);
    const bool may_overflow = sdk::is_integer(instruction.dtype) && computes(instruction);
    if (may_overflow || (instruction.opcode == TENON_OP_CAST && instruction.dtype != TENON_BOOL)) {
      value = add_step(narrowing_loop(instruction.dtype), value);
      value = add_step(widening_loop(instruction.dtype), value);
    }
    carried_[index] = value;
    return value;
  }

  Value compute(size_t index) {
    const tenon_instruction& instruction = expression_[index];
    const int32_t* arguments = instruction.arguments;
    if (instruction.opcode == TENON_OP_CONSTANT) return leaves_[index];
    if (is_source(instruction)) return add_step(widening_loop(instruction.dtype), leaves_[index]);
    const tenon_instruction& last = last_argument(expression_, instruction);
    if (instruction.opcode == TENON_OP_CAST) {
      return add_step(casting_loop(carrier(last), instruction.dtype), carry(arguments[0]));
    }
    const auto [activation, x] = match_activation(expression_, static_cast<int32_t>(index));
    if (x >= 0) {
      return add_step(activation_loop(), carry(x), activation);
    }
    const Value first = carry(arguments[0]);
    if (const int power = small_power(instruction, last)) return raise(first, power);
    const Value second = arguments[1] < 0 ? first : carry(arguments[1]);
    const Value third = arguments[2] < 0 ? first : carry(arguments[2]);
    return add_step({loop_for(expression_, instruction), {first, second, third}});
  }

  /// The exponent of a floating square or cube, else zero.
  static int small_power(const tenon_instruction& instruction, const tenon_instruction& exponent) {
    if (instruction.opcode != TENON_OP_POW || exponent.opcode != TENON_OP_CONSTANT) return 0;
    const double power = sdk::is_float(exponent.dtype) ? exponent.immediate.real : 0;
    return power == 2 || power == 3 ? static_cast<int>(power) : 0;
  }

  Value raise(Value base, int power) {
    Value product = base;
    for (int i = 1; i < power; ++i) {
      product = add_step({find_loop(TENON_OP_MUL, Carrier::float32), {product, base, base}});
    }
    return product;
  }

  /// A step never writes the buffer of one of its own arguments.
  void assign_buffers() {
    std::vector<Program::Step>& steps = program_.steps;
    std::vector<size_t> last_use(leaf_count_ + steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      for (const Value argument : steps[i].arguments) last_use[argument] = i;
    }
    std::vector<size_t> busy_until;
    for (size_t i = 0; i + 1 < steps.size(); ++i) {
      const auto idle = std::find_if(busy_until.begin(), busy_until.end(),
                                     [&](size_t until) { return until < i; });
      steps[i].buffer = static_cast<uint16_t>(idle - busy_until.begin());
      if (idle == busy_until.end()) busy_until.emplace_back();
      busy_until[steps[i].buffer] = last_use[leaf_count_ + i];
    }
    program_.buffer_count = busy_until.size();
  }

  Instructions expression_;
  Program& program_;
  std::vector<Value> leaves_;
  std::vector<std::optional<Value>> carried_;
  Value leaf_count_ = 0;
};

}  // namespace

Program::Program(sdk::Expression expression) {
  const std::string refusal = expression_refusal(expression);
  if (!refusal.empty()) sdk::fail(TENON_ERROR_UNSUPPORTED, refusal);
  if (!expression.empty()) Compiler(expression, *this).compile();
}

std::string expression_refusal(sdk::Expression expression) {
  const auto sources = std::count_if(expression.begin(), expression.end(), is_source);
  if (expression.size() > most_instructions || sources > std::ptrdiff_t{Program::most_sources}) {
    return sdk::text("the expression has more than ", most_instructions, " instructions or ",
                     Program::most_sources, " inputs");
  }
  for (const tenon_instruction& instruction : expression) {
    if (!carrier_of(instruction.dtype)) {
      return sdk::text("the expression computes in ", sdk::dtype_name(instruction.dtype));
    }
    const tenon_opcode opcode = instruction.opcode;
    if (is_source(instruction) || opcode == TENON_OP_CONSTANT || opcode == TENON_OP_CAST) continue;
    if (!computes(instruction) || loop_for(expression, instruction) == nullptr) {
      return sdk::text("there is no loop for opcode ", opcode, " in ",
                       sdk::dtype_name(instruction.dtype));
    }
  }
  return "";
}

double expression_nanoseconds(sdk::Expression expression) {
  // In the FLOP that a core could have done in the same time.
  constexpr double simple = 4;
  constexpr double transcendental = 40;
  double flops = 0;
  for (const tenon_instruction& instruction : expression) {
    const tenon_opcode opcode = instruction.opcode;
    if (instruction.arguments[0] < 0) continue;
    const bool is_slow = (opcode >= TENON_OP_SQRT && opcode <= TENON_OP_GELU_TANH) ||
                         (opcode >= TENON_OP_DIV && opcode <= TENON_OP_POW);
    flops += is_slow || instruction.dtype == TENON_INT64 ? transcendental : simple;
  }
  return arithmetic_nanoseconds(flops);
}

}  // namespace tenon::common
