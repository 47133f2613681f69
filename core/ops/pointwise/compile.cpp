// Turns a term into the inputs and the expression of an Elementwise node.
#include <algorithm>
#include <unordered_map>

#include "core/ops/op.hpp"
#include "core/ops/pointwise/term.hpp"

namespace tenon::core {
namespace {

bool is_single_constant(const ValuePtr& value) {
  return value->constant() && value->constant()->count() == 1;
}

/// Whether reading a constant as `dtype` gives what CAST would.
bool converts_plainly(const Tensor& constant, DType dtype) {
  const DType source = constant.dtype();
  if (dtype == TENON_FLOAT64) return true;
  const size_t bytes = sdk::byte_size(source);
  if (dtype == TENON_FLOAT32) return bytes <= 4 || std::abs(constant.real(0)) < 0x1p53;
  return !sdk::is_float(source) && (dtype == TENON_INT64 || (dtype == TENON_INT32 && bytes < 4));
}

class Compiler {
 public:
  explicit Compiler(const Term& root) {
    find_anchor(root);
    positions_.clear();
    emit(root);
  }

  Formula take() { return std::move(formula_); }

 private:
  static const void* identity(const Term& term) {
    return term.value() ? static_cast<const void*>(term.value().get()) : term.application();
  }

  void find_anchor(const Term& term) {
    if (!positions_.emplace(identity(term), -1).second) return;
    if (const auto* application = term.application()) {
      for (const Term& argument : application->arguments) find_anchor(argument);
      return;
    }
    const auto weight = [](const ValuePtr& value) {
      return std::pair(value->facts.shape.size(), !is_single_constant(value));
    };
    if (!anchor_ || weight(term.value()) > weight(anchor_)) anchor_ = term.value();
  }

  bool is_immediate(const Term& term) const {
    return term.value() && term.value() != anchor_ && is_single_constant(term.value());
  }

  static tenon_instruction immediate(const Tensor& constant, DType dtype) {
    tenon_instruction instruction{TENON_OP_CONSTANT, dtype, {-1, -1, -1}};
    if (sdk::is_float(dtype)) {
      instruction.immediate.real = Tensor::of_reals(dtype, {}, {{constant.real(0)}})->real(0);
    } else {
      instruction.immediate.integer = constant.integer(0);
    }
    return instruction;
  }

  tenon_instruction translate(const Term& term) {
    if (is_immediate(term)) return immediate(*term.facts().constant, term.dtype());
    tenon_instruction instruction{TENON_OP_INPUT, term.dtype(), {-1, -1, -1}};
    if (term.value()) {
      instruction.immediate.integer = std::ssize(formula_.inputs);
      formula_.inputs.push_back(term.value());
      return instruction;
    }
    const Terms& arguments = term.application()->arguments;
    instruction.opcode = term.application()->opcode;
    if (instruction.opcode == TENON_OP_CAST && is_immediate(arguments[0])) {
      const Tensor& constant = *arguments[0].facts().constant;
      if (converts_plainly(constant, term.dtype())) return immediate(constant, term.dtype());
    }
    for (size_t i = 0; i < arguments.size(); ++i) instruction.arguments[i] = emit(arguments[i]);
    return instruction;
  }

  int32_t emit(const Term& term) {
    if (const auto found = positions_.find(identity(term)); found != positions_.end()) {
      return found->second;
    }
    formula_.expression.push_back(translate(term));
    return positions_[identity(term)] = static_cast<int32_t>(formula_.expression.size()) - 1;
  }

  Formula formula_;
  std::unordered_map<const void*, int32_t> positions_;
  ValuePtr anchor_;  // a value of the highest rank, which stays an input whatever it holds
};

}  // namespace

Formula compile(const Term& term) {
  return Compiler(cast(term, term.dtype())).take();
}

ValuePtr compute(Builder& builder, const Term& term) {
  if (term.is_bare_number()) return cast(term, term.dtype()).value();
  if (term.application() == nullptr) return term.value();
  Formula formula = compile(term);
  return builder.add(Node{.op = find_builtin_op("Elementwise"),
                          .inputs = std::move(formula.inputs),
                          .outputs = new_values(1),
                          .expression = std::move(formula.expression)})[0];
}

}  // namespace tenon::core
