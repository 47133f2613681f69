// Shows a node to a plugin as the ABI's tenon_node.
#pragma once

#include <list>

#include "core/ops/rule_context.hpp"

namespace tenon::core {

struct Quantisation;

/// The node must outlive its view.
class NodeView {
 public:
  explicit NodeView(const Node& node);
  /// For a shape rule: the inputs as the context has them, and no outputs.
  explicit NodeView(const RuleContext& context);
  NodeView(const NodeView&) = delete;
  NodeView& operator=(const NodeView&) = delete;
  ~NodeView();

  /// The view that a plugin was shown.
  static const NodeView& of(const tenon_node* node) {
    return *static_cast<const NodeView*>(node->host_data);
  }

  const Node& node() const { return *node_; }
  /// The creator whose packed weights for this node are in the store; empty if they are not kept.
  const std::string& packer() const { return packer_; }
  void set_packer(const std::string& creator);

  const tenon_node* get() const { return &raw_; }
  void set_candidate(const char* name) { raw_.candidate = name; }

 private:
  /// With what it points to.
  struct Operand : tenon_operand {
    Dims shape;
    Dims hint;
    mutable TensorPtr constant;  // aligned when it is first asked for
    tenon_quantisation scaling;
    TensorPtr scales;
    std::vector<int32_t> zero_points;
  };

  struct Entry {
    tenon_attribute raw;
    std::vector<const char*> strings;
    TensorPtr tensor;
    tenon_tensor tensor_view;
  };

  const tenon_operand* show(const Facts& facts, const Facts& hint, const Value* value);
  /// Of the operand that was shown last.
  void show_quantisation(const Quantisation& quantisation);
  void show_attributes(const Attributes& attributes);
  void finish(const Node& node);
  static const void* constant(const tenon_node* node, size_t input);

  tenon_node raw_{};
  const Node* node_ = nullptr;
  std::string packer_;
  std::list<Operand> operands_;
  std::list<Entry> entries_;
  std::list<NodeView> parts_;
  std::vector<const tenon_operand*> inputs_;
  std::vector<const tenon_operand*> outputs_;
  std::vector<const tenon_attribute*> attributes_;
  std::vector<const tenon_node*> part_pointers_;
};

}  // namespace tenon::core
