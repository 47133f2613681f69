// Keeps the first of several nodes that compute the same.
#include <algorithm>

#include "core/ops/op.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// Constants up to this size are compared by their contents, and weights only by identity.
constexpr size_t most_compared_bytes = 256;

/// Gathers bytes, and hashes them.
class Digest {
 public:
  void add_bytes(const void* bytes, size_t count) {
    if (count > 0) bytes_.append(static_cast<const char*>(bytes), count);
  }
  void add(uint64_t word) { add_bytes(&word, sizeof(word)); }
  void add(const void* pointer) { add(reinterpret_cast<uintptr_t>(pointer)); }
  template <class Number>
  void add(const std::vector<Number>& numbers) {
    add_bytes(numbers.data(), numbers.size() * sizeof(Number));
  }
  void add(const Shape& shape) {
    add(shape.size());
    for (const Dim dim : shape) add(dim.hash());
  }

  size_t value() const { return std::hash<std::string>()(bytes_); }

 private:
  std::string bytes_;
};

bool same_instruction(const tenon_instruction& a, const tenon_instruction& b) {
  return a.opcode == b.opcode && a.dtype == b.dtype && a.immediate.integer == b.immediate.integer &&
         std::equal(std::begin(a.arguments), std::end(a.arguments), std::begin(b.arguments));
}

bool same_work(const Node& a, const Node& b) {
  const auto same_presence = [](const ValuePtr& x, const ValuePtr& y) { return !x == !y; };
  return a.op == b.op && a.inputs == b.inputs && a.attributes == b.attributes &&
         std::equal(a.outputs.begin(), a.outputs.end(), b.outputs.begin(), b.outputs.end(),
                    same_presence) &&
         std::equal(a.expression.begin(), a.expression.end(), b.expression.begin(),
                    b.expression.end(), same_instruction);
}

/// Each table holds one value for a hash. An entry that a collision or another body has left is
/// replaced, so a look-up takes constant time.
class Repeats {
 public:
  Replacement operator()(Rewriter& rewriter, Node& node) {
    if (node.op->random || node.op->custom || !node.bodies.empty()) return std::nullopt;
    for (ValuePtr& input : node.inputs) share_constant(input);
    if (node.outputs.size() == 1 && node.outputs[0]->facts.elements) {
      if (Replacement same = same_elements(rewriter, node.outputs[0])) return same;
    }
    return same_node(rewriter, node);
  }

 private:
  void share_constant(ValuePtr& value) {
    if (!value || !value->constant() || value->constant()->byte_size() > most_compared_bytes)
      return;
    const Tensor& tensor = *value->constant();
    Digest digest;
    digest.add(static_cast<uint64_t>(tensor.dtype()));
    digest.add(value->facts.shape);
    digest.add_bytes(tensor.data(), tensor.byte_size());
    ValuePtr& first = constants_[digest.value()];
    if (first && *first->constant() == tensor) {
      value = first;
    } else {
      first = value;
    }
  }

  Replacement same_elements(Rewriter& rewriter, const ValuePtr& value) {
    const Facts& facts = value->facts;
    Digest digest;
    digest.add(static_cast<uint64_t>(rewriter.workspace().depth));
    digest.add(static_cast<uint64_t>(facts.dtype));
    digest.add(facts.shape);
    digest.add(*facts.elements);
    ValuePtr& first = by_elements_[digest.value()];
    if (rewriter.producer(first) != nullptr && first->dtype() == facts.dtype &&
        first->facts.shape == facts.shape && *first->facts.elements == *facts.elements) {
      return Values{first};
    }
    first = value;
    return std::nullopt;
  }

  Replacement same_node(Rewriter& rewriter, const Node& node) {
    Digest digest;
    digest.add(node.op);
    for (const ValuePtr& input : node.inputs) digest.add(input.get());
    for (const Attribute& attribute : node.attributes) {
      digest.add(attribute.integers);
      digest.add(attribute.reals);
      for (const std::string& text : attribute.strings) digest.add_bytes(text.data(), text.size());
    }
    ValuePtr& first = by_node_[digest.value()];
    const Node* earlier = rewriter.producer(first);
    if (earlier != nullptr && same_work(*earlier, node)) return earlier->outputs;
    first = node.outputs[0];
    return std::nullopt;
  }

  std::unordered_map<size_t, ValuePtr> constants_;
  std::unordered_map<size_t, ValuePtr> by_elements_;
  std::unordered_map<size_t, ValuePtr> by_node_;
};

}  // namespace

Rewriter::Rule merge_repeats() {
  return Repeats();
}

}  // namespace tenon::core
