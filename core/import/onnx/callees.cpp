// Resolves op names, and gathers those of a whole model that resolve to nothing.
#include "core/import/onnx/callees.hpp"

#include <set>

#include "core/error.hpp"
#include "core/import/onnx/standard_ops.hpp"
#include "core/ops/op.hpp"

namespace tenon::core::onnx {
namespace {

using NodeLists = std::vector<const std::vector<NodeProto>*>;

void append_bodies(const std::vector<AttributeProto>& attributes, NodeLists& lists) {
  for (const AttributeProto& attribute : attributes) {
    if (attribute.kind == AttributeProto::Kind::graph) lists.push_back(&attribute.graph.nodes);
  }
}

/// The reason for each, by name.
std::map<std::string, std::string_view> unsupported_ops(const ModelProto& model,
                                                        const ImportOptions& options) {
  std::map<std::string, std::string_view> found;
  std::set<const FunctionProto*> called;
  NodeLists lists = {&model.graph.nodes};
  for (size_t i = 0; i < lists.size(); ++i) {
    for (const NodeProto& node : *lists[i]) {
      append_bodies(node.attributes, lists);
      const auto [is_standard, function, custom_op] = find_callee(node, model, options);
      if (function == nullptr && custom_op == nullptr && !is_standard) {
        found.emplace(qualified_name(node), refusal_of(node.domain, node.op));
      } else if (function != nullptr && called.insert(function).second) {
        lists.push_back(&function->nodes);
        append_bodies(function->defaults, lists);
      }
    }
  }
  return found;
}

}  // namespace

Callee find_callee(const NodeProto& node, const ModelProto& model, const ImportOptions& options) {
  if (node.domain.empty() && is_supported(node.op)) return {.is_standard = true};
  const auto function = model.functions.find({node.domain, node.op, node.overload});
  if (function != model.functions.end()) return {.function = &function->second};
  const Op* own = nullptr;
  if (!node.domain.empty() && options.find_custom_op) {
    own = options.find_custom_op(qualified_name(node));
  }
  if (own != nullptr) return {.custom_op = own};
  // ONNX Runtime writes this one op of its own into the standard domain.
  if (node.domain.empty() && node.op == "SimplifiedLayerNormalization") {
    return {.custom_op = find_builtin_op("com.microsoft::SimplifiedLayerNormalization")};
  }
  return {.custom_op = node.domain.empty() ? nullptr : find_builtin_op(qualified_name(node))};
}

std::string qualified_name(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op) : fmt::format("{}::{}", node.domain, node.op);
}

void refuse_unsupported_ops(const ModelProto& model, const ImportOptions& options) {
  const auto ops = unsupported_ops(model, options);
  if (ops.empty()) return;
  std::map<std::string_view, std::string> by_reason;
  for (const auto& [name, reason] : ops) {
    std::string& names = by_reason[reason];
    names += sdk::text(names.empty() ? "" : ", ", name);
  }
  std::string list;
  for (const auto& [reason, names] : by_reason) {
    list += sdk::text(list.empty() ? "" : "; ", names);
    if (!reason.empty()) list += fmt::format(" ({})", reason);
  }
  unsupported("it has {} unsupported op{}: {}", ops.size(), ops.size() == 1 ? "" : "s", list);
}

}  // namespace tenon::core::onnx
