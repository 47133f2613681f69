// IF, WHILE, calls and variables. A variable that a body writes becomes one more of its results.
#include <algorithm>
#include <set>
#include <utility>

#include "core/import/tflite/graph_reader.hpp"
#include "core/import/tflite/ops/converters.hpp"
#include "core/ops/control/control.hpp"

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
/// like the first, and read again whenever it proves that wrong. What it proves is kept for later
/// readings of this operator, or those would multiply with each loop around it.
class While {
 public:
  explicit While(const Call& call)
      : call_(&call),
        options_(&or_defaults(call.entry().options_as_loop())),
        variables_(&call.reader().variables()),
        arguments_(file_ordered_inputs(call, 0)),
        changes_(&call.reader().loop_changes(call.entry())) {}

  Operands add() {
    const ValuePtr starts = test(call_->builder(), arguments_);
    const Variables::Written before = variables_->written();
    Graph body;
    for (size_t pass = 1; !is_settled_; ++pass) {
      if (pass > 2 * most_exact_passes) assume_all_changes();
      is_settled_ = true;
      list_carried();
      body = read_body();
      variables_->written() = before;
    }

    Node node{.op = find_builtin_op("Loop"),
              .inputs = {nullptr, starts},
              .outputs = new_values(carried_.size())};
    for (const Carried& each : carried_) node.inputs.push_back(value_of(each.place, arguments_));
    node.bodies.push_back(std::move(body));
    return carried_.empty() ? arguments_ : with_values(call_->builder().add(std::move(node)));
  }

 private:
  using Place = LoopChanges::key_type;

  struct Carried {
    Place place;
    Facts facts;  // what is assumed of it on every trip
  };

  ValuePtr value_of(const Place& place, const Operands& arguments) const {
    const auto& [argument, variable] = place;
    return variable.empty() ? arguments[argument].value.value() : variables_->read(variable);
  }

  void list_carried() {
    carried_.clear();
    for (const auto& [place, axes] : *changes_) {
      const ValuePtr first = value_of(place, arguments_);
      if (!first) invalid("input {} is missing, or is no tensor", place.first);
      Shape& shape = carried_.emplace_back(Carried{place, first->facts}).facts.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (axes.contains(axis)) shape[axis] = Dim::unknown();
      }
    }
  }

  /// Values that each take the place of the next would show one change a reading.
  void assume_all_changes() {
    const auto assume = [&](const Place& place) {
      const size_t rank = value_of(place, arguments_)->facts.shape.size();
      std::set<size_t>& axes = (*changes_)[place];
      for (size_t axis = 0; axis < rank; ++axis) axes.insert(axis);
    };
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (arguments_[i].value.present()) assume({i, ""});
    }
    for (const auto& [name, value] : variables_->written()) assume({0, name});
    for (const auto& [place, axes] : *changes_) assume(place);
  }

  /// Writes the carried variables, and returns the arguments.
  Operands with_values(std::span<const ValuePtr> values) const {
    Operands arguments = arguments_;
    for (size_t i = 0; i < values.size(); ++i) {
      const auto& [argument, variable] = carried_[i].place;
      if (variable.empty()) {
        arguments[argument] = Term(values[i]);
      } else {
        variables_->write(variable, values[i]);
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
      for (const Carried& each : carried_) {
        note_axes(each, outputs.emplace_back(value_of(each.place, results))->facts);
      }
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i].value.value() != arguments[i].value.value()) note_change({i, ""});
      }
      for (const std::string& name : changed_since(before, *variables_)) note_change({0, name});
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

  void note_change(const Place& place) {
    if (changes_->try_emplace(place).second) is_settled_ = false;
  }

  /// Those whose lengths the next trip does not keep.
  void note_axes(const Carried& carried, const Facts& next) {
    const Facts& assumed = carried.facts;
    if (!assumed.ranked) return;
    if (!next.ranked || next.rank() != assumed.rank()) {
      unsupported("its body changes a value's rank");
    }
    for (size_t axis = 0; axis < assumed.rank(); ++axis) {
      if (assumed.shape[axis] == next.shape[axis]) continue;
      if (changes_->at(carried.place).insert(axis).second) is_settled_ = false;
    }
  }

  const Call* call_;
  const schema::Loop* options_;
  Variables* variables_;
  Operands arguments_;
  LoopChanges* changes_;
  std::vector<Carried> carried_;  // in the latest reading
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
  const std::string_view container = text(options.container());
  Operand handle;
  handle.variable = sdk::text(container, container.empty() ? "" : "/", text(options.name()));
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
