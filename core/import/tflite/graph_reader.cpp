// Resolves tensors, and hands each operator to its converter.
#include "core/import/tflite/graph_reader.hpp"

#include <algorithm>

#include "core/import/tflite/inlined_size.hpp"
#include "core/import/tflite/ops/converters.hpp"
#include "core/ops/infer.hpp"

namespace tenon::core::tflite {
namespace {

/// A converter joins the names of the ops that it fuses with semicolons.
std::string node_name(const schema::Operator& op, const Kind& kind, Scope& scope) {
  const Dims outputs = numbers(op.outputs());
  if (outputs.empty()) return kind.name;
  const std::string& name = scope.name(scope.declared(outputs[0]));
  return name.substr(0, name.find(';'));
}

Operand as_output(const Call& call, Operand result, const Declared& tensor,
                  const std::string& name) {
  if (tensor.is_handle() == result.value.present()) {
    invalid("it does not make what {} holds", tensor.describe());
  }
  if (tensor.is_complex() != result.imaginary.present()) {
    unsupported("it cannot make {}, which is {}complex", tensor.describe(),
                tensor.is_complex() ? "" : "not ");
  }
  if (tensor.is_handle()) return result;
  result.value = call.as_declared(result, tensor);
  result.variable.clear();
  for (Term* part : {&result.value, &result.imaginary}) {
    if (!part->present() || part->facts().ranked || tensor.dims().empty()) continue;
    *part = call.with_rank(*part, tensor.dims().size(), "the result");
  }
  std::string& label = result.value.value()->name;
  if (label.empty()) label = name + (result.order.empty() ? "" : " (transposed)");
  return result;
}

}  // namespace

Scope::Scope(const File& file, int64_t subgraph, std::string prefix)
    : file_(&file),
      index_(subgraph),
      subgraph_(&file.subgraph(subgraph)),
      prefix_(std::move(prefix)) {}

const std::string& Scope::name(const Declared& tensor) {
  std::string& name = names_[tensor.index()];
  if (!name.empty()) return name;
  name = tensor.name().empty() ? sdk::text(prefix_, "#", tensor.index())
                               : sdk::text(prefix_, tensor.name());
  while (!taken_names_.insert(name).second) name += sdk::text("#", tensor.index());
  return name;
}

const Operand* Scope::find(int64_t tensor) const {
  const auto found = operands_.find(tensor);
  return found == operands_.end() ? nullptr : &found->second;
}

void Scope::define(const Declared& tensor, Operand operand) {
  if (!operands_.emplace(tensor.index(), std::move(operand)).second) {
    invalid("{} is made more than once", tensor.describe());
  }
}

/// It starts at the integer that stands for zero.
Operand GraphReader::read_variable(Scope& scope, const Declared& tensor) {
  const std::string& name = scope.name(tensor);
  if (!variables_.has(name)) {
    const std::optional<Quantisation> quantisation = tensor.quantisation();
    const int64_t zero = quantisation ? quantisation->zero_point() : 0;
    variables_.declare(name, Tensor::of_integers(tensor.dtype(), tensor.dims(), {&zero, 1}));
  }
  Operand operand(variables_.read(name));
  operand.variable = name;
  return operand;
}

Operand GraphReader::read(Scope& scope, int64_t tensor) {
  if (const Operand* made = scope.find(tensor)) return *made;
  const Declared declared = scope.declared(tensor);
  if (declared.is_variable()) return read_variable(scope, declared);
  ValuePtr& constant = constants_[{scope.index(), tensor}];
  if (!constant) {
    TensorPtr elements = declared.elements();
    if (!elements) invalid("{} is read before anything makes it", declared.describe());
    constant = make_constant(std::move(elements), scope.name(declared));
  }
  return Term(constant);
}

void GraphReader::read_operator(const schema::Operator& op, const std::string& name, Scope& scope,
                                Builder& builder) {
  Operands inputs;
  for (const int64_t tensor : numbers(op.inputs())) {
    inputs.push_back(tensor == -1 ? Operand() : read(scope, tensor));
  }
  const Kind kind = file_->kind(op);
  Builder named = builder;
  named.set_origin(name, kind.name);
  const Call call(named, *this, scope.subgraph(), op, name, std::move(inputs));
  const Converter convert = find_converter(kind, *options_);
  if (!convert) unsupported("the op is not supported");
  const Operands results = convert(call);
  if (results.size() != call.output_count()) {
    invalid("it has {} outputs but makes {}", call.output_count(), results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const Declared tensor = call.declared_output(i);
    scope.define(tensor, as_output(call, results[i], tensor, scope.name(tensor)));
  }
}

void GraphReader::read_operators(Scope& scope, Builder& builder) {
  for (const schema::Operator* op : items(scope.subgraph().operators())) {
    const Kind kind = file_->kind(*op);
    const std::string name = node_name(*op, kind, scope);
    try {
      read_operator(*op, name, scope, builder);
    } catch (const Error& error) {
      blame(fmt::format(R"(node "{}" ({}))", name, kind.name), error);
    }
  }
}

Operands GraphReader::call(const Call& caller, int64_t subgraph, Builder& builder,
                           const Operands& arguments) {
  // Only such calls have been measured, and so cannot recur without end.
  if (std::ranges::count(called_subgraphs(caller.entry()), subgraph) == 0) {
    invalid("it lacks the options that name its subgraphs");
  }
  Scope scope(*file_, subgraph, sdk::text(caller.name(), "/", subgraph, "/"));
  const Dims inputs = numbers(scope.subgraph().inputs());
  if (inputs.size() != arguments.size()) {
    invalid("subgraph {} takes {} inputs but is given {}", subgraph, inputs.size(),
            arguments.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Declared tensor = scope.declared(inputs[i]);
    const Term& value = arguments[i].value;
    if (tensor.is_handle() ? arguments[i].variable.empty()
                           : !value.present() || value.dtype() != tensor.dtype()) {
      invalid("{} of subgraph {} is given a value of another type", tensor.describe(), subgraph);
    }
    scope.define(tensor, arguments[i]);
  }
  read_operators(scope, builder);
  Operands outputs;
  for (const int64_t tensor : numbers(scope.subgraph().outputs())) {
    const Operand output = read(scope, tensor);
    outputs.push_back(output.value.present() ? in_file_order(vocabulary(builder), output) : output);
  }
  return outputs;
}

}  // namespace tenon::core::tflite
