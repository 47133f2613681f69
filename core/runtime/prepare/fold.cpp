// Decides what is worth folding, and folds it.
#include "core/runtime/prepare/fold.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/graph/bodies.hpp"
#include "core/limits/budget.hpp"
#include "core/ops/infer.hpp"
#include "core/ops/op.hpp"
#include "core/raster/algebra.hpp"
#include "core/runtime/frame.hpp"
#include "core/runtime/prepare/hint_operands.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

double hint_bytes(const Values& values) {
  double bytes = 0;
  for (const ValuePtr& value : values) {
    if (!value) continue;
    auto size = static_cast<double>(sdk::byte_size(value->dtype()));
    for (const Dim dim : value->hint.shape) size *= static_cast<double>(dim.value());
    bytes += size;
  }
  return bytes;
}

/// A few numbers can make these take hours, and no count of arithmetic would show it.
bool may_take_long(const Node& node) {
  constexpr std::array ops = {"Det",  "MaxRoiPool", "NonMaxSuppression",
                              "Pool", "RoiAlign",   "TfIdfVectorizer"};
  return std::ranges::any_of(ops, [&](std::string_view op) { return node.is(op); });
}

/// Widening quantised weights to float32 is worth it; filling a huge tensor with one number is not.
bool is_worth_folding(const Node& node) {
  constexpr double always_allowed = 1 << 20;
  for (const ValuePtr& input : node.inputs) {
    if (input && !input->constant()) return false;
  }
  if (node.is("DequantizeLinear")) return true;
  return !node.op->random && !node.op->run_by_core && !may_take_long(node) &&
         hint_bytes(node.outputs) <= always_allowed + 4 * hint_bytes(node.inputs);
}

/// The result, if shape arithmetic has found it already.
TensorPtr from_elements(const Node& node) {
  const Facts& facts = node.outputs[0]->facts;
  if (node.outputs.size() != 1 || !facts.elements || !all_known(*facts.elements)) return nullptr;
  return Tensor::of_integers(facts.dtype, to_dims(facts.shape), to_dims(*facts.elements));
}

/// The result, if it is input 0 under another shape.
TensorPtr from_reshaping(const Node& node) {
  const Facts& facts = node.outputs[0]->facts;
  if (!node.op->regions || node.outputs.size() != 1 || !facts.is_static()) return nullptr;
  const int64_t count = product(facts.shape).value();
  if (count == 0 || product(node.inputs[0]->facts.shape) != count) return nullptr;

  std::vector<const Facts*> inputs;
  for (const ValuePtr& input : node.inputs) inputs.push_back(input ? &input->facts : nullptr);
  Facts output = facts;
  Broadcaster broadcaster;
  RuleContext context(node, inputs, {&output, 1}, Phase::plan, broadcaster);
  Regions regions = node.op->regions(context, 0);
  canonicalise(regions);
  const bool is_whole = regions.size() == 1 && regions[0].source == 0 &&
                        is_contiguous(regions[0]) && element_count(regions[0]) == count;
  return is_whole ? Tensor::reshaped(node.inputs[0]->constant(), to_dims(facts.shape)) : nullptr;
}

/// The bytes that a scheduled graph of static shapes writes, and its arithmetic.
double work_of(const Graph& graph) {
  double work = 0;
  for (const Node& node : graph.nodes) {
    if (node.op->run_by_core) return std::numeric_limits<double>::infinity();
    HintOperands hints(node);
    Broadcaster broadcaster;
    RuleContext context(node, hints.inputs, hints.outputs, Phase::hints, broadcaster);
    work += hint_bytes(node.outputs) + count_flops(context);
  }
  return work;
}

std::optional<Values> compute(const Node& node, const Tiers& tiers, Host& host) {
  Graph graph;
  for (const ValuePtr& output : graph.nodes.emplace_back(with_new_values(node)).outputs) {
    if (output) graph.outputs.push_back(output);
  }
  Workspace workspace;
  schedule(graph, workspace, tiers, {});
  if (!Budget::spend_on_folding(work_of(graph))) return std::nullopt;
  const std::unique_ptr<Program> program = prepare(std::move(graph), host, {});
  Frame frame(*program);
  Run run;
  frame.run(run);

  Values results;
  size_t next = 0;
  for (const ValuePtr& output : node.outputs) {
    const Binding* made = output ? &frame.output(next++) : nullptr;
    results.push_back(made ? make_constant(Tensor::copy_of(output->dtype(), made->dims, made->data))
                           : nullptr);
  }
  for (const ValuePtr& input : node.inputs) {
    if (input) input->constant()->release_pages();
  }
  return results;
}

}  // namespace

std::optional<Values> fold_constants(const Node& node, const Tiers& tiers, Host& host) {
  if (TensorPtr known = from_elements(node)) return Values{make_constant(std::move(known))};
  if (!is_worth_folding(node)) return std::nullopt;
  try {
    if (TensorPtr same = from_reshaping(node)) return Values{make_constant(std::move(same))};
    return compute(node, tiers, host);
  } catch (const Error& error) {
    if (error.status() == TENON_ERROR_OUT_OF_MEMORY || error.status() == TENON_ERROR_LIMIT) throw;
    return std::nullopt;
  }
}

}  // namespace tenon::core
