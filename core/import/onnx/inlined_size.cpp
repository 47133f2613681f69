// A function's size is a sum of its own, and so many copies of each attribute that it is given.
#include "core/import/onnx/inlined_size.hpp"

#include "core/import/expansion.hpp"
#include "core/import/onnx/callees.hpp"
#include "core/limits/limits.hpp"

namespace tenon::core::onnx {
namespace {

constexpr std::string_view bodies_and_calls = "bodies and function calls";
constexpr Copies once = {.count = 1};

struct InlinedSize {
  void add(const InlinedSize& part, const Copies& copies) {
    own.add(part.own, copies);
    for (const auto& [name, inner] : part.references) references[name].add(inner, copies);
  }

  /// Each stands for a value.
  void add_name(std::string_view name) {
    own.names += 1;
    own.bytes += static_cast<double>(sizeof(Value) + name.size());
  }

  void add_bytes(size_t bytes) { own.bytes += static_cast<double>(bytes); }

  Expansion own;
  /// By name, the attributes of the enclosing function.
  std::map<std::string_view, Copies> references;
};

class InlinedMeter {
 public:
  InlinedMeter(const ModelProto& model, const ImportOptions& options)
      : model_(&model), options_(&options) {}

  /// `depth` only bounds the recursion, which a function that calls itself would never end.
  InlinedSize measure(const std::vector<NodeProto>& nodes, size_t depth) {
    check_nesting(depth, bodies_and_calls);
    InlinedSize total;
    for (const NodeProto& node : nodes) {
      add_node(node, depth, total);
      total.own.check(bodies_and_calls);
    }
    return total;
  }

 private:
  void add_node(const NodeProto& node, size_t depth, InlinedSize& total) {
    total.own.nodes += 1;
    total.add_name(local_name(node));
    for (const std::string_view name : node.outputs) total.add_name(name);
    for (const std::string_view name : node.inputs) total.add_bytes(sizeof(ValuePtr) + name.size());

    const Copies here = {.count = 1, .prefix_bytes = static_cast<double>(local_name(node).size())};
    const FunctionProto* function = find_callee(node, *model_, *options_).function;
    const InlinedSize* callee = function ? &measure_function(*function, depth + 1) : nullptr;
    const Copies inside = {here.count, here.prefix_bytes, 1};
    if (callee != nullptr) total.own.add(callee->own, inside);
    for (const AttributeProto& attribute : node.attributes) {
      total.add_bytes(sizeof(Attribute) + attribute.name.size());
      Copies uses;
      if (callee != nullptr && callee->references.contains(attribute.name)) {
        uses.add(callee->references.at(attribute.name), inside);
      } else {
        uses = here;
      }
      total.add(measure_attribute(attribute, depth), uses);
    }
  }

  /// A tensor is decoded once, however often it is used.
  InlinedSize measure_attribute(const AttributeProto& attribute, size_t depth) {
    InlinedSize size;
    if (!attribute.reference.empty()) {
      size.references[attribute.reference] = once;
    } else if (attribute.kind == AttributeProto::Kind::graph) {
      const GraphProto& body = attribute.graph;
      size.add(measure(body.nodes, depth + 1), {.count = 1, .depth = 1});
      for (const ValueInfoProto& input : body.inputs) size.add_name(input.name);
      for (const ValueInfoProto& output : body.outputs) size.add_name(output.name);
      for (const auto& [name, tensor] : body.initializers) size.add_name(name);
    } else {
      size.add_bytes(sizeof(int64_t) * (attribute.integers.size() + attribute.reals.size()));
      for (const std::string_view text : attribute.strings) {
        size.add_bytes(sizeof(std::string) + text.size());
      }
    }
    return size;
  }

  /// A default counts even where a call replaces it.
  const InlinedSize& measure_function(const FunctionProto& function, size_t depth) {
    if (functions_.contains(&function)) return functions_.at(&function);
    InlinedSize size = measure(function.nodes, depth);
    for (const Names* names : {&function.inputs, &function.outputs, &function.attribute_names}) {
      for (const std::string_view name : *names) size.add_bytes(sizeof(Attribute) + name.size());
    }
    for (const AttributeProto& standard : function.defaults) {
      size.add_bytes(sizeof(Attribute) + standard.name.size());
      if (!size.references.contains(standard.name)) continue;
      const InlinedSize value = measure_attribute(standard, depth);
      if (!value.references.empty()) {
        unsupported(R"(the default of attribute "{}" refers to an attribute)", standard.name);
      }
      size.own.add(value.own, size.references.at(standard.name));
    }
    return functions_[&function] = std::move(size);
  }

  const ModelProto* model_;
  const ImportOptions* options_;
  std::map<const FunctionProto*, InlinedSize> functions_;
};

}  // namespace

void check_inlined_size(const ModelProto& model, const ImportOptions& options) {
  InlinedMeter(model, options).measure(model.graph.nodes, 0);
}

}  // namespace tenon::core::onnx
