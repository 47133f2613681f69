// IF, WHILE, calls and variables. A variable that a body writes becomes one more of its results.
#include <algorithm>
#include <set>
#include <utility>

#include "core/import/tflite/graph_reader.hpp"
#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

Operands file_ordered_inputs(const Call& call, size_t first) {
  Operands inputs;
  for (size_t i = first; i < call.operands().size(); ++i) {
    inputs.push_back(call.has(i) ? call.stored(i) : call.operands()[i]);
  }
  return inputs;
}

/// The variables that have other values than they had `before`.
std::set<std::string> changed_since(const Variables::Written& before, Variables& variables) {
  std::set<std::string> names;
  for (const auto& [name, value] : variables.written()) {
    if (!before.contains(name) || before.at(name) != value) names.insert(name);
  }
  return names;
}

Operands branch(const Call& call) {
  const schema::Branches& options = or_defaults(call.entry().options_as_branches());
  Variables& variables = call.reader().variables();
  const Variables::Written before = variables.written();
  const Operands arguments = file_ordered_inputs(call, 1);
  Node node{.op = find_builtin_op("If"), .inputs = {call.stored(0).value()}};
  std::vector<Variables::Written> after;
  std::set<std::string> changed;
  for (const int32_t subgraph : {options.if_true(), options.if_false()}) {
    node.bodies.push_back(call.builder().body({}, [&](Builder& builder, const Values&) {
      Values outputs;
      for (const Operand& output : call.reader().call(call, subgraph, builder, arguments)) {
        if (!output.value.present()) unsupported("a branch returns a handle");
        outputs.push_back(output.value.value());
      }
      if (outputs.size() != call.output_count()) invalid("a branch has {} outputs", outputs.size());
      return outputs;
    }));
    changed.merge(changed_since(before, variables));
    after.push_back(std::exchange(variables.written(), before));
  }
  for (const std::string& name : changed) {
    for (const size_t i : {0, 1}) {
      node.bodies[i].outputs.push_back(after[i].contains(name) ? after[i].at(name)
                                                               : variables.read(name));
    }
  }
  node.outputs = new_values(call.output_count() + changed.size());
  if (node.outputs.empty()) return {};
  Operands results;
  auto name = changed.begin();
  for (const ValuePtr& output : call.builder().add(std::move(node))) {
    if (results.size() < call.output_count()) {
      results.emplace_back(output);
    } else {
      variables.write(*name++, output);
    }
  }
  return results;
}

/// Nodes are built for the shapes that they see, so the body is first read as if every trip were
/// like the first, and read again whenever it proves that wrong.
class While {
 public:
  explicit While(const Call& call)
      : call_(&call),
        options_(&or_defaults(call.entry().options_as_loop())),
        variables_(&call.reader().variables()),
        arguments_(file_ordered_inputs(call, 0)) {}

  Operands add() {
    const ValuePtr starts = test(call_->builder(), arguments_);
    Graph body;
    do {
      const Variables::Written before = variables_->written();
      is_settled_ = true;
      body = read_body();
      variables_->written() = before;
    } while (!is_settled_);

    Node node{.op = find_builtin_op("Loop"),
              .inputs = {nullptr, starts},
              .outputs = new_values(carried_.size())};
    for (const Carried& each : carried_) node.inputs.push_back(value_of(each, arguments_));
    node.bodies.push_back(std::move(body));
    return carried_.empty() ? arguments_ : with_values(call_->builder().add(std::move(node)));
  }

 private:
  /// An argument or a variable that the body changes.
  struct Carried {
    size_t argument;
    std::string variable;  // empty for an argument
    Facts facts;           // what is assumed of it on every trip
  };

  ValuePtr value_of(const Carried& each, const Operands& arguments) const {
    return each.variable.empty() ? arguments[each.argument].value.value()
                                 : variables_->read(each.variable);
  }

  /// Writes the carried variables, and returns the arguments.
  Operands with_values(std::span<const ValuePtr> values) const {
    Operands arguments = arguments_;
    for (size_t i = 0; i < values.size(); ++i) {
      if (carried_[i].variable.empty()) {
        arguments[carried_[i].argument] = Term(values[i]);
      } else {
        variables_->write(carried_[i].variable, values[i]);
      }
    }
    return arguments;
  }

  ValuePtr test(Builder& builder, const Operands& arguments) const {
    const Operands outputs =
        call_->reader().call(*call_, options_->condition(), builder, arguments);
    if (outputs.size() != 1) invalid("its condition has {} outputs", outputs.size());
    return vocabulary(builder).scalar(outputs[0].value, "the condition").value();
  }

  Graph read_body() {
    std::vector<Facts> inputs = {Facts::of(TENON_INT64, {}), Facts::of(TENON_BOOL, {})};
    for (const Carried& each : carried_) inputs.push_back(each.facts);
    return call_->builder().body(inputs, [&](Builder& builder, const Values& values) {
      const Operands arguments = with_values(std::span(values).subspan(2));
      const Variables::Written before = variables_->written();
      const Operands results = call_->reader().call(*call_, options_->body(), builder, arguments);
      if (results.size() != arguments.size()) invalid("its body has {} outputs", results.size());
      Values outputs = {test(builder, results)};
      check_handles(arguments, results);
      for (Carried& each : carried_) {
        loosen(each.facts, outputs.emplace_back(value_of(each, results))->facts);
      }
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i].value.value() != arguments[i].value.value()) carry({i, ""});
      }
      const std::set<std::string> changed = changed_since(before, *variables_);
      variables_->written() = before;
      for (const std::string& name : changed) carry({0, name});
      return outputs;
    });
  }

  static void check_handles(const Operands& arguments, const Operands& results) {
    for (size_t i = 0; i < results.size(); ++i) {
      if (arguments[i].value.present() && results[i].value.present()) continue;
      if (arguments[i].value.present() || results[i].value.present() ||
          arguments[i].variable != results[i].variable) {
        unsupported("its body changes a handle");
      }
    }
  }

  void carry(Carried added) {
    const auto is_same = [&](const Carried& each) {
      return each.argument == added.argument && each.variable == added.variable;
    };
    if (std::ranges::any_of(carried_, is_same)) return;
    added.facts = value_of(added, arguments_)->facts;
    carried_.push_back(std::move(added));
    is_settled_ = false;
  }

  /// Gives up the dimensions that the next trip does not keep.
  void loosen(Facts& assumed, const Facts& next) {
    if (!assumed.ranked) return;
    if (!next.ranked || next.rank() != assumed.rank())
      unsupported("its body changes a value's rank");
    for (size_t axis = 0; axis < assumed.rank(); ++axis) {
      Dim& dim = assumed.shape[axis];
      if (dim == next.shape[axis] || std::ranges::count(given_up_, dim) != 0) continue;
      dim = given_up_.emplace_back(Dim::unknown());
      is_settled_ = false;
    }
  }

  const Call* call_;
  const schema::Loop* options_;
  Variables* variables_;
  Operands arguments_;
  std::vector<Carried> carried_;
  Shape given_up_;
  bool is_settled_ = false;
};

/// It runs as the model loads, and gives variables their first values.
Operands call_once(const Call& call) {
  call.reader().variables().set_initialising(true);
  call.reader().call(call, or_defaults(call.entry().options_as_initialiser()).value(),
                     call.builder(), {});
  call.reader().variables().set_initialising(false);
  return {};
}

Operands call_decomposition(const Call& call) {
  const int32_t body = or_defaults(call.entry().more_options_as_composite()).body();
  return call.reader().call(call, body, call.builder(), call.operands());
}

Operands make_handle(const Call& call) {
  const schema::Handle& options = or_defaults(call.entry().options_as_handle());
  const std::string container = text(options.container());
  Operand handle;
  handle.variable = (container.empty() ? "" : container + "/") + text(options.name());
  if (handle.variable.empty()) handle.variable = "variable";
  return {handle};
}

const std::string& variable_of(const Call& call) {
  if (call.operands().empty() || call.has(0) || call.operands()[0].variable.empty()) {
    invalid("input 0 is no handle of a variable");
  }
  return call.operands()[0].variable;
}

}  // namespace

void add_control_flow(Converters& table) {
  table["ASSIGN_VARIABLE"] = [](const Call& call) {
    call.reader().variables().write(variable_of(call), call.stored(1).value());
    return Operands();
  };
  table["CALL_ONCE"] = call_once;
  table["IF"] = branch;
  table["READ_VARIABLE"] = [](const Call& call) {
    return Operands{Term(call.reader().variables().read(variable_of(call)))};
  };
  table["STABLEHLO_COMPOSITE"] = call_decomposition;
  table["VAR_HANDLE"] = make_handle;
  table["WHILE"] = [](const Call& call) { return While(call).add(); };
}

}  // namespace tenon::core::tflite
