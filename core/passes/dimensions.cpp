// Makes each list of dimensions straight from the graph's inputs, or from a value whose shape is
// read anyway. Shape arithmetic then shrinks to a few nodes, and holds on to no intermediate that
// could be fused away.
#include <algorithm>

#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

class DimensionSources {
 public:
  Replacement operator()(Rewriter& rewriter, Node& node) {
    for (const ValuePtr& input : node.inputs) {
      if (input && rewriter.producer(input) == nullptr) remember(rewriter, input);
    }
    if (node.outputs.size() == 1 && can_rebuild(rewriter, node.outputs[0]->facts)) {
      return Values{rebuild(rewriter, node.outputs[0]->facts)};
    }
    if (node.is("Shape")) remember(rewriter, node.inputs[0]);
    return std::nullopt;
  }

 private:
  struct Source {
    ValuePtr value;
    int64_t axis;
  };

  /// Bodies share symbols with the graphs around them, but may read only their own values.
  bool has_source(const Rewriter& rewriter, Dim dim) const {
    const auto found = sources_.find(key(rewriter, dim));
    return found != sources_.end() && rewriter.use_count(found->second.value) > 0;
  }

  static uint64_t key(const Rewriter& rewriter, Dim dim) {
    return Dim::opaque("at depth", {dim, rewriter.workspace().depth}).hash();
  }

  void remember(const Rewriter& rewriter, const ValuePtr& value) {
    for (size_t axis = 0; axis < value->facts.shape.size(); ++axis) {
      const Dim dim = value->facts.shape[axis];
      if (dim.known() || has_source(rewriter, dim)) continue;
      sources_[key(rewriter, dim)] = {value, static_cast<int64_t>(axis)};
    }
  }

  bool can_rebuild(const Rewriter& rewriter, const Facts& facts) const {
    if (!facts.elements || facts.elements->empty() || facts.dtype != TENON_INT64) return false;
    return std::all_of(facts.elements->begin(), facts.elements->end(),
                       [&](Dim dim) { return dim.known() || has_source(rewriter, dim); });
  }

  ValuePtr list_of_one(Rewriter& rewriter, Dim dim) const {
    if (dim.known()) return Builder::integers({dim.value()});
    const auto& [value, axis] = sources_.at(key(rewriter, dim));
    return rewriter.add("Shape", {value}, {{"start", axis}, {"end", axis + 1}});
  }

  ValuePtr rebuild(Rewriter& rewriter, const Facts& facts) const {
    Values parts;
    for (const Dim dim : *facts.elements) parts.push_back(list_of_one(rewriter, dim));
    ValuePtr list = parts.size() == 1 ? parts[0] : rewriter.add("Concat", parts, {{"axis", 0}});
    if (facts.rank() == 1) return list;
    return rewriter.add("Reshape", {list, Builder::integers(to_dims(facts.shape))});
  }

  std::unordered_map<uint64_t, Source> sources_;
};

}  // namespace

Rewriter::Rule read_dimensions_at_source() {
  return DimensionSources();
}

}  // namespace tenon::core
