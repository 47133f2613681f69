// Checks the instructions of an expression.
#include "core/ops/pointwise/opcodes.hpp"

#include <array>

#include "core/error.hpp"

namespace tenon::core {
namespace {

/// The dtypes that an instruction may have; nothing for a number that is no opcode.
std::optional<Domain> result_domain(tenon_opcode opcode) {
  if (opcode >= TENON_OP_FLOOR && opcode <= TENON_OP_GELU_TANH) return Domain::floats;
  if (opcode >= TENON_OP_NEG && opcode <= TENON_OP_SIGN) return Domain::numbers;
  if (opcode >= TENON_OP_ADD && opcode <= TENON_OP_MAX) return Domain::numbers;
  if (is_comparison(opcode)) return Domain::bools;
  switch (opcode) {
    case TENON_OP_INPUT:
    case TENON_OP_CONSTANT:
    case TENON_OP_CAST:
    case TENON_OP_BITCAST:
    case TENON_OP_SELECT:
      return Domain::any;
    case TENON_OP_NOT:
    case TENON_OP_AND:
    case TENON_OP_OR:
    case TENON_OP_XOR:
      return Domain::bits;
    case TENON_OP_SHIFT_LEFT:
    case TENON_OP_SHIFT_RIGHT:
      return Domain::integers;
    default:
      return std::nullopt;
  }
}

bool arguments_fit(const tenon_instruction& instruction, const std::array<DType, 3>& given) {
  const DType dtype = instruction.dtype;
  if (is_comparison(instruction.opcode)) return given[0] == given[1];
  switch (instruction.opcode) {
    case TENON_OP_CAST:
      return true;
    case TENON_OP_BITCAST:
      return sdk::byte_size(given[0]) == sdk::byte_size(dtype) && dtype != TENON_BOOL;
    case TENON_OP_SELECT:
      return given == std::array<DType, 3>{TENON_BOOL, dtype, dtype};
    default:
      return given[0] == dtype && given[1] == dtype;
  }
}

bool reads_input(const tenon_instruction& instruction, std::span<const DType> inputs) {
  const auto index = static_cast<size_t>(instruction.immediate.integer);
  return index < inputs.size() && inputs[index] == instruction.dtype;
}

}  // namespace

bool contains(Domain domain, DType dtype) {
  if (sdk::byte_size(dtype) == 0 || sdk::is_narrow(dtype)) return false;
  switch (domain) {
    case Domain::numbers:
      return dtype != TENON_BOOL;
    case Domain::floats:
      return sdk::is_float(dtype);
    case Domain::integers:
      return sdk::is_integer(dtype);
    case Domain::bools:
      return dtype == TENON_BOOL;
    case Domain::bits:
      return !sdk::is_float(dtype);
    default:
      return true;
  }
}

std::string_view describe(Domain domain) {
  constexpr std::array names = {"a known type",    "a numeric type", "a floating-point type",
                                "an integer type", "bool",           "bool or an integer type"};
  return names.at(static_cast<size_t>(domain));
}

void check_expression(const Expression& expression, std::span<const DType> inputs) {
  if (expression.empty()) invalid("its expression is empty");
  for (size_t i = 0; i < expression.size(); ++i) {
    const tenon_instruction& instruction = expression[i];
    const std::optional<Domain> domain = result_domain(instruction.opcode);
    if (!domain) unsupported("instruction {} has the unknown opcode {}", i, instruction.opcode);
    if (!contains(*domain, instruction.dtype)) {
      invalid("instruction {} is {} but must be {}", i, dtype_name(instruction.dtype),
              describe(*domain));
    }
    if (instruction.opcode == TENON_OP_INPUT && !reads_input(instruction, inputs)) {
      invalid("instruction {} reads input {}, which is absent or is not {}", i,
              instruction.immediate.integer, dtype_name(instruction.dtype));
    }
    std::array<DType, 3> given{instruction.dtype, instruction.dtype, instruction.dtype};
    for (size_t k = 0; k < argument_count(instruction.opcode); ++k) {
      const auto argument = static_cast<size_t>(instruction.arguments[k]);
      if (argument >= i) invalid("instruction {} has an argument that does not come before it", i);
      given.at(k) = expression[argument].dtype;
    }
    for (const int32_t unused :
         std::span(instruction.arguments).subspan(argument_count(instruction.opcode))) {
      if (unused != -1) invalid("instruction {} has too many arguments", i);
    }
    if (instruction.opcode == TENON_OP_CONSTANT && instruction.dtype == TENON_BOOL &&
        static_cast<uint64_t>(instruction.immediate.integer) > 1) {
      invalid("instruction {} is a bool that is neither 0 nor 1", i);
    }
    if (!arguments_fit(instruction, given)) {
      invalid("the dtypes of the arguments of instruction {} do not fit it", i);
    }
  }
}

}  // namespace tenon::core
