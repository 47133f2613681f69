// The two classification losses.
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

/// The loss of log-probabilities [N, C, ...] against the node's targets [N, ...] and weights [C].
Term likelihood_loss(const Lowering& g, const Term& log_probabilities) {
  const Term x = g.input(0);
  require_least_rank(x.facts(), 2, "the input");
  Term targets = g.index_input(1, "the target");
  if (x.facts().ranked) {
    targets = g.with_shape(targets, without_axis(x.facts(), 1).shape, "the target");
  }
  const Term weights =
      g.with_shape(g.input_like(2, 0, "the weight"), {known_dim(x, 1)}, "the weight");

  const bool ignores = g.attributes().has("ignore_index");
  const Term ignored = ignores ? equal(targets, g.attributes().integer("ignore_index")) : Term();
  const auto unless_ignored = [&](const Term& term) {
    return ignores ? select(ignored, 0, term) : term;
  };
  const Term classes = g.compute(unless_ignored(targets));
  const Term picked =
      g.op("GatherElements", {log_probabilities, g.unsqueeze(classes, {1})}, {{"axis", 1}});
  const Term weight = widen(weights.present() ? g.gather(weights, 0, classes)
                                              : g.fill(x.dtype(), 1, {g.shape(targets)}));
  Term loss = unless_ignored(-widen(g.squeeze(picked, {1})) * weight);

  const size_t reduction = g.attributes().choice("reduction", {"none", "sum", "mean"});
  if (reduction > 0) loss = g.reduce_all("sum", loss);
  if (reduction > 1) loss = loss / g.reduce_all("sum", unless_ignored(weight));
  return cast(loss, x.dtype());
}

Terms lower_likelihood(const Lowering& g) {
  return {likelihood_loss(g, g.input(0, Domain::floats, "the input"))};
}

Terms lower_cross_entropy(const Lowering& g) {
  const Term scores = g.input(0, Domain::floats, "the input");
  const Term log_probabilities = g.op("LogSoftmax", {widen(scores)}, {{"axis", 1}});
  return {likelihood_loss(g, log_probabilities), cast(log_probabilities, scores.dtype())};
}

}  // namespace

void add_loss_ops(Ops& ops) {
  ops.push_back({.name = "NegativeLogLikelihoodLoss",
                 .inputs = {2, 3},
                 .defaults = {{"reduction", "mean"}},
                 .other_attributes = {"ignore_index"},
                 .lower = lowering(lower_likelihood)});
  ops.push_back({.name = "SoftmaxCrossEntropyLoss",
                 .inputs = {2, 3},
                 .outputs = {1, 2},
                 .defaults = {{"reduction", "mean"}},
                 .other_attributes = {"ignore_index"},
                 .lower = lowering(lower_cross_entropy)});
}

}  // namespace tenon::core
