// Makes two levels of a Split with very many outputs.
//
// Each output finds its start by adding up the lengths before it, which is quadratic. The levels'
// regions compose, so no element is copied twice.
#include <algorithm>
#include <numeric>

#include "core/ops/rule_context.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {

Replacement divide_wide_split(Rewriter& rewriter, Node& node) {
  constexpr size_t group_size = 256;
  if (!node.is("Split") || node.outputs.size() <= group_size) return std::nullopt;
  const int64_t axis = node.attributes.integer("axis");
  std::vector<Dims> groups;
  for (const ValuePtr& output : node.outputs) {
    const Facts& facts = output->facts;
    if (!facts.ranked) return std::nullopt;
    const Dim length = facts.shape[normalise_axis(axis, facts.rank())];
    if (!length.known()) return std::nullopt;
    if (groups.empty() || groups.back().size() == group_size) groups.emplace_back();
    groups.back().push_back(length.value());
  }
  const auto split = [&](const ValuePtr& whole, const Dims& lengths) {
    return rewriter.add_many("Split", {whole, Builder::integers(lengths)}, {{"axis", axis}},
                             lengths.size());
  };
  Dims totals;
  for (const Dims& lengths : groups) {
    totals.push_back(std::accumulate(lengths.begin(), lengths.end(), Dim(0)).value());
  }
  const Values parts = split(node.inputs[0], totals);
  Values outputs;
  for (size_t i = 0; i < groups.size(); ++i) {
    std::ranges::copy(split(parts[i], groups[i]), std::back_inserter(outputs));
  }
  return outputs;
}

}  // namespace tenon::core
