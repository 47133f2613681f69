// The Elementwise op, and the rules that all pointwise ops share.
#include "core/ops/pointwise/pointwise.hpp"

#include "core/ops/pointwise/narrow.hpp"

namespace tenon::core {
namespace {

/// Without those of an epilogue.
size_t own_input_count(const RuleContext& context) {
  return std::min(context.input_count(), context.node().op->inputs.most);
}

void broadcast_shapes(RuleContext& context) {
  Shape shape;
  for (size_t i = 0; i < own_input_count(context); ++i) {
    if (context.has_input(i)) shape = context.broadcast(shape, context.shape(i));
  }
  context.set_shape(0, std::move(shape));
}

Term apply_formula(const PointwiseFormula& formula, const Node& node, const Values& inputs) {
  Terms terms(inputs.begin(), inputs.end());
  if (node.op->inputs.most != Arity::many) terms.resize(node.op->inputs.most);
  return formula(terms, node.attributes);
}

/// The formula on stand-ins that have the facts which the rule was given.
Term apply_formula(const PointwiseFormula& formula, const RuleContext& context) {
  Values inputs(own_input_count(context));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (context.has_input(i)) inputs[i] = std::make_shared<Value>(Value{.facts = context.input(i)});
  }
  return apply_formula(formula, context.node(), inputs);
}

std::optional<Shape> term_elements(const Term& term, const Shape& shape) {
  const Formula formula = compile(term);
  std::vector<const Facts*> inputs;
  for (const ValuePtr& input : formula.inputs) {
    if (input->facts.shape.size() > shape.size()) return std::nullopt;
    inputs.push_back(&input->facts);
  }
  return expression_elements(formula.expression, inputs, shape);
}

void elementwise_types(RuleContext& context) {
  std::vector<DType> inputs(context.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = context.dtype(i);
  check_expression(context.node().expression, inputs);
  context.set_dtype(0, context.node().expression.back().dtype);
}

std::optional<Shape> elementwise_elements(RuleContext& context) {
  std::vector<const Facts*> inputs(context.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = &context.input(i);
  return expression_elements(context.node().expression, inputs, context.output(0).shape);
}

double elementwise_flops(RuleContext& context) {
  double operations = 0;
  for (const tenon_instruction& instruction : context.node().expression) {
    if (argument_count(instruction.opcode) > 0) ++operations;
  }
  return operations * static_cast<double>(product(context.output(0).shape).value());
}

}  // namespace

Op pointwise_op(std::string name, Arity inputs, Domain domain, const PointwiseFormula& formula,
                Attributes defaults) {
  Op op{.name = std::move(name), .inputs = inputs, .defaults = std::move(defaults)};
  op.types = [domain, formula](RuleContext& context) {
    require_domain(context.dtype(0), domain, "input 0");
    for (size_t i = 1; i < own_input_count(context); ++i) context.require_same_dtype({0, i});
    context.set_dtype(0, apply_formula(formula, context).dtype());
  };
  op.shapes = broadcast_shapes;
  op.elements = [formula](RuleContext& context) {
    return term_elements(apply_formula(formula, context), context.output(0).shape);
  };
  op.lower = [formula](Builder& builder, const Node& node) {
    return Values{compute(builder, apply_formula(formula, node, node.inputs))};
  };
  return op;
}

Op opcode_op(std::string name, Domain domain, tenon_opcode opcode) {
  const size_t count = argument_count(opcode);
  const auto formula = [opcode](const Terms& x, const Attributes&) {
    return x.size() == 1 ? operate(opcode, x[0]) : operate(opcode, x[0], x[1]);
  };
  return pointwise_op(std::move(name), {count, count}, domain, formula);
}

void require_domain(DType dtype, Domain domain, std::string_view role) {
  if (contains(domain, dtype)) return;
  invalid("{} is {} but must be {}", role, dtype_name(dtype), describe(domain));
}

void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view role) {
  bool fits = shape.size() <= target.size();
  for (size_t back = 1; fits && back <= shape.size(); ++back) {
    const Dim dim = shape[shape.size() - back];
    fits = dim == 1 || !conflict(dim, target[target.size() - back]);
  }
  if (fits) return;
  invalid("{} has the shape {}, which does not broadcast to {}", role, to_string(shape),
          to_string(target));
}

void add_pointwise_ops(Ops& ops) {
  ops.push_back({.name = "Elementwise",
                 .inputs = {0, Arity::many},
                 .types = elementwise_types,
                 .shapes = broadcast_shapes,
                 .elements = elementwise_elements,
                 .flops = elementwise_flops});
  add_arithmetic_ops(ops);
  add_logic_ops(ops);
  add_activation_ops(ops);
  add_cast_ops(ops);
  add_narrow_ops(ops);
}

}  // namespace tenon::core
