// Checks new nodes against their ops, and lowers, folds or appends them.
#include "core/ops/builder.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/graph/bodies.hpp"
#include "core/limits/limits.hpp"
#include "core/ops/infer.hpp"
#include "core/ops/op.hpp"
#include "core/ops/quantisation.hpp"

namespace tenon::core {
namespace {

void check_arity(const Values& operands, size_t count, Arity arity, std::string_view kind) {
  if (count > arity.most) invalid("it has {} {}s but takes at most {}", count, kind, arity.most);
  // An op that takes any number of operands has no optional ones.
  const size_t needed = arity.most == Arity::many && arity.least > 0 ? count : 0;
  for (size_t i = 0; i < std::max(arity.least, needed); ++i) {
    if (i >= count || operands[i] == nullptr) invalid("{} {} is missing", kind, i);
  }
}

void check_operands(Node& node) {
  const Op& op = *node.op;
  while (!node.inputs.empty() && !node.inputs.back() && node.bodies.empty()) node.inputs.pop_back();
  check_arity(node.inputs, node.inputs.size() - node.capture_count, op.inputs, "input");
  if (node.outputs.size() > op.outputs.most || node.outputs.size() < op.outputs.least) {
    check_arity(node.outputs, node.outputs.size(), op.outputs, "output");
  }
  // Kernels are found by output 0, and may count on the outputs that an op always has.
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const bool needed = i < std::max<size_t>(op.outputs.least, 1) || op.outputs.most == Arity::many;
    if (needed && !node.outputs[i]) node.outputs[i] = std::make_shared<Value>();
  }
  if (node.outputs.empty()) invalid("it has no output");
  for (size_t i = 0; i < node.inputs.size() && !op.run_by_core && !op.always_lower; ++i) {
    if (node.inputs[i] && node.inputs[i]->facts.container != Container::tensor) {
      invalid("input {} is a sequence but must be a tensor", i);
    }
  }
}

void refuse_narrow(const Op& op, const Values& operands, std::string_view kind) {
  if (op.takes_narrow || op.custom || op.reads_only_shapes) return;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i] || !sdk::is_narrow(operands[i]->dtype())) continue;
    unsupported("{} {} is {}, which only Cast, QuantizeLinear and DequantizeLinear convert", kind,
                i, dtype_name(operands[i]->dtype()));
  }
}

void complete_attributes(Node& node) {
  const Op& op = *node.op;
  for (const Attribute& entry : node.attributes) {
    const Attribute* standard = op.defaults.find(entry.name);
    if (standard != nullptr && standard->kind != entry.kind) {
      invalid("attribute \"{}\" has the wrong type", entry.name);
    }
    const auto& others = op.other_attributes;
    const bool listed = std::find(others.begin(), others.end(), entry.name) != others.end();
    if (standard == nullptr && !listed && !op.custom) {
      unsupported("attribute \"{}\" is not understood", entry.name);
    }
  }
  for (const Attribute& entry : op.defaults) {
    if (!node.attributes.has(entry.name)) node.attributes.set(entry);
  }
}

/// Hands each output's name to the value that stands for it, unless that has its own.
Values named_after(const Values& outputs, Values results) {
  results.resize(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) continue;
    if (!results[i]) unsupported("output {} is not supported", i);
    if (results[i]->name.empty()) results[i]->name = outputs[i]->name;
  }
  return results;
}

/// Each of a lowering's nodes has a copy. The cut falls between characters of UTF-8.
std::string shortened(std::string label) {
  constexpr size_t longest = 1024;
  if (label.size() <= longest) return label;
  size_t end = longest - 3;
  while (end > 0 && (static_cast<unsigned char>(label[end]) & 0xC0) == 0x80) --end;
  return label.substr(0, end) + "...";
}

}  // namespace

void Builder::set_origin(std::string name, std::string sources) {
  name_ = shortened(std::move(name));
  sources_ = std::move(sources);
}

ValuePtr Builder::add(std::string_view op, Values inputs, Attributes attributes) {
  return add_many(op, std::move(inputs), std::move(attributes), 1)[0];
}

Values Builder::add_many(std::string_view op, Values inputs, Attributes attributes,
                         size_t output_count) {
  const Op* found = find_builtin_op(op);
  if (found == nullptr) unsupported("the op {} is not supported", op);
  return add(Node{.op = found,
                  .attributes = std::move(attributes),
                  .inputs = std::move(inputs),
                  .outputs = new_values(output_count)});
}

Values Builder::add(Node node) {
  if (node.name.empty()) node.name = name_;
  if (node.sources.empty()) node.sources = sources_.empty() ? node.op->name : sources_;
  const std::string culprit = node.describe();
  try {
    return add_checked(std::move(node));
  } catch (const Error& error) {
    blame(culprit, error);
  }
}

Values Builder::add_checked(Node node) {
  close_bodies(node);
  check_operands(node);
  refuse_narrow(*node.op, node.inputs, "input");
  complete_attributes(node);
  if (node.op->always_lower) return lower(node);
  infer(node, *workspace_);
  refuse_narrow(*node.op, node.outputs, "output");
  if (workspace_->fold && !node.misfit) {
    if (auto folded = workspace_->fold(node)) return named_after(node.outputs, std::move(*folded));
  }
  check_nodes(graph_->nodes.size() + 1);
  return graph_->nodes.emplace_back(std::move(node)).outputs;
}

Values Builder::lower(const Node& node) {
  Builder inner(*graph_, *workspace_);
  inner.set_origin(node.name, node.sources);
  try {
    if (node.quantised) return named_after(node.outputs, {add_dequantised(inner, node)});
    return named_after(node.outputs, node.op->lower(inner, node));
  } catch (const Error& error) {
    blame(node.describe(), error);
  }
}

Values Builder::splice(const Graph& graph, const Values& inputs) {
  if (inputs.size() != graph.inputs.size()) {
    invalid("a body takes {} inputs but is given {}", graph.inputs.size(), inputs.size());
  }
  Substitution substitution;
  for (size_t i = 0; i < inputs.size(); ++i) substitution.set(graph.inputs[i], inputs[i]);
  for (const Node& original : graph.nodes) {
    Node node = with_new_values(original);
    substitution.apply(node.inputs);
    const Values made = add(std::move(node));
    for (size_t i = 0; i < made.size(); ++i) substitution.set(original.outputs[i], made[i]);
  }
  Values outputs = graph.outputs;
  substitution.apply(outputs);
  return outputs;
}

Graph Builder::body(const std::vector<Facts>& inputs,
                    const std::function<Values(Builder&, const Values&)>& build) const {
  Graph graph;
  for (const Facts& facts : inputs) {
    const Facts varying{facts.dtype, facts.container, facts.ranked, facts.shape};
    graph.inputs.push_back(make_input(varying));
  }
  const InBody nested(*workspace_);
  Builder inner(graph, *workspace_);
  inner.set_origin(name_, sources_);
  graph.outputs = build(inner, graph.inputs);
  return graph;
}

ValuePtr Builder::integers(const Dims& numbers) {
  return make_constant(Tensor::copy_of(TENON_INT64, {std::ssize(numbers)}, numbers.data()));
}

ValuePtr Builder::integer(int64_t number) {
  return make_constant(Tensor::copy_of(TENON_INT64, {}, &number));
}

ValuePtr Builder::scalar(DType dtype, double number) {
  return make_constant(Tensor::of_reals(dtype, {}, {&number, 1}));
}

Values new_values(size_t count) {
  Values values(count);
  for (ValuePtr& value : values) value = std::make_shared<Value>();
  return values;
}

}  // namespace tenon::core
