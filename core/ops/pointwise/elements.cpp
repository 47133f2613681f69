// Evaluates an expression on numbers and symbols, so that shape arithmetic can be followed.
//
// A result is exactly what a kernel would compute, or a symbol that stands for it. The one
// assumption is that sums and products of the lengths of axes fit the dtype that the model uses.
#include <tenon/sdk/broadcast.hpp>

#include <algorithm>

#include "core/ops/pointwise/opcodes.hpp"

namespace tenon::core {
namespace {

int64_t wrap(uint64_t bits, DType dtype) {
  return dtype == TENON_INT32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

int64_t remainder_of(int64_t a, int64_t b) {
  return b == 0 || b == -1 ? 0 : a % b;
}

std::optional<int64_t> on_numbers(tenon_opcode opcode, DType dtype, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  // clang-format off
  switch (opcode) {
    case TENON_OP_CAST: return dtype == TENON_BOOL ? int64_t{a != 0} : wrap(x, dtype);
    case TENON_OP_NEG: return wrap(0 - x, dtype);
    case TENON_OP_ABS: return wrap(a < 0 ? 0 - x : x, dtype);
    case TENON_OP_SIGN: return std::clamp<int64_t>(a, -1, 1);
    case TENON_OP_NOT: return dtype == TENON_BOOL ? 1 - a : ~a;
    case TENON_OP_ADD: return wrap(x + y, dtype);
    case TENON_OP_SUB: return wrap(x - y, dtype);
    case TENON_OP_MUL: return wrap(x * y, dtype);
    case TENON_OP_DIV: return b == 0 || b == -1 ? wrap(x * y, dtype) : a / b;
    case TENON_OP_FMOD: return remainder_of(a, b);
    case TENON_OP_MOD: {
      const int64_t rest = remainder_of(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case TENON_OP_MIN: return std::min(a, b);
    case TENON_OP_MAX: return std::max(a, b);
    case TENON_OP_AND: return a & b;
    case TENON_OP_OR: return a | b;
    case TENON_OP_XOR: return a ^ b;
    case TENON_OP_EQUAL: return a == b;
    case TENON_OP_LESS: return a < b;
    case TENON_OP_LESS_EQUAL: return a <= b;
    default: return std::nullopt;
  }
  // clang-format on
}

/// Symbols are residues, among which a huge number could pass for a small one.
bool is_modest(Dim dim) {
  constexpr int64_t most = int64_t{1} << 32;
  return dim.value_or(0) > -most && dim.value_or(0) < most;
}

bool certainly_less(Dim a, Dim b) {
  return a.value_or(0) < 0 && b.is_size();
}

bool certainly_at_most(Dim a, Dim b) {
  return a == b || (a.value_or(1) <= 0 && b.is_size());
}

std::optional<Dim> compare_symbols(tenon_opcode opcode, Dim a, Dim b) {
  if (opcode == TENON_OP_EQUAL) {
    if (a == b) return 1;
    if (certainly_less(a, b) || certainly_less(b, a)) return 0;
    return std::nullopt;
  }
  const bool strict = opcode == TENON_OP_LESS;
  if (strict ? certainly_less(a, b) : certainly_at_most(a, b)) return 1;
  if (strict ? certainly_at_most(b, a) : certainly_less(b, a)) return 0;
  return std::nullopt;
}

std::optional<Dim> on_symbols(tenon_opcode opcode, DType dtype, Dim a, Dim b) {
  if (is_comparison(opcode)) return compare_symbols(opcode, a, b);
  if (dtype == TENON_BOOL || !is_modest(a) || !is_modest(b)) return std::nullopt;
  const bool sizes = a.is_size() && b.is_size();
  const auto keep_mark = [&](Dim result) { return sizes ? result.as_size() : result; };
  switch (opcode) {
    case TENON_OP_CAST:
    case TENON_OP_ABS:
      return sizes ? std::optional(a) : std::nullopt;
    case TENON_OP_NEG:
      return 0 - a;
    case TENON_OP_ADD:
      return keep_mark(a + b);
    case TENON_OP_SUB:
      return a - b;
    case TENON_OP_MUL:
      return keep_mark(a * b);
    case TENON_OP_DIV:
      if (b == 1) return a;
      return sizes && b.value_or(0) > 0 ? std::optional(floor_div(a, b).as_size()) : std::nullopt;
    case TENON_OP_MIN:
      if (certainly_at_most(a, b)) return a;
      return certainly_at_most(b, a) ? b : keep_mark(min(a, b));
    case TENON_OP_MAX:
      if (certainly_at_most(a, b)) return b;
      return certainly_at_most(b, a) ? a : keep_mark(max(a, b));
    default:
      return std::nullopt;
  }
}

Dim evaluate(const tenon_instruction& instruction, const std::vector<Dim>& earlier) {
  const tenon_opcode opcode = instruction.opcode;
  const auto argument = [&](size_t k) {
    return k < argument_count(opcode) ? earlier[static_cast<size_t>(instruction.arguments[k])] : 0;
  };
  const Dim a = argument(0);
  const Dim b = argument(1);
  const Dim c = argument(2);
  std::optional<Dim> result;
  if (opcode == TENON_OP_CONSTANT) {
    result = instruction.immediate.integer;
  } else if (opcode == TENON_OP_SELECT) {
    if (a.known() || b == c) result = a == 0 ? c : b;
  } else if (a.known() && b.known()) {
    result = on_numbers(opcode, instruction.dtype, a.value(), b.value());
  } else {
    result = on_symbols(opcode, instruction.dtype, a, b);
  }
  return result ? *result : Dim::opaque("instruction", {opcode, instruction.dtype, a, b, c});
}

/// An input's elements, repeated to fill the result.
std::optional<Shape> broadcast_elements(const Facts& input, const Dims& result) {
  const std::optional<Shape> elements = input.is_small() ? input.integers() : std::nullopt;
  if (!elements) return std::nullopt;
  const Dims dims = to_dims(input.shape);
  const auto strides = sdk::broadcast_strides(dims, sdk::dense_strides(dims), result.size());
  Shape repeated;
  for (int64_t i = 0; i < sdk::product(result); ++i) {
    repeated.push_back(elements->at(static_cast<size_t>(sdk::strided_offset(i, result, strides))));
  }
  return repeated;
}

}  // namespace

std::optional<Shape> expression_elements(const Expression& expression,
                                         std::span<const Facts* const> inputs, const Shape& shape) {
  const auto is_followed = [](const tenon_instruction& instruction) {
    const DType dtype = instruction.dtype;
    return dtype == TENON_INT64 || dtype == TENON_INT32 || dtype == TENON_BOOL;
  };
  if (!std::all_of(expression.begin(), expression.end(), is_followed)) return std::nullopt;
  std::vector<Shape> operands;
  for (const Facts* input : inputs) {
    if (sdk::is_float(input->dtype)) return std::nullopt;
    std::optional<Shape> elements = broadcast_elements(*input, to_dims(shape));
    if (!elements) return std::nullopt;
    operands.push_back(std::move(*elements));
  }
  Shape result(static_cast<size_t>(product(shape).value()));
  std::vector<Dim> values;
  for (size_t i = 0; i < result.size(); ++i) {
    values.clear();
    for (const tenon_instruction& instruction : expression) {
      values.push_back(instruction.opcode == TENON_OP_INPUT
                           ? operands[static_cast<size_t>(instruction.immediate.integer)][i]
                           : evaluate(instruction, values));
    }
    result[i] = values.back();
  }
  return result;
}

}  // namespace tenon::core
