// A model's way from its file to its program.
#include "core/runtime/prepare/model.hpp"

#include "core/passes/precision.hpp"
#include "core/passes/simplify.hpp"
#include "core/registry/registry.hpp"
#include "core/runtime/frame.hpp"
#include "core/runtime/host.hpp"
#include "core/runtime/prepare/fold.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

std::vector<Model::Endpoint> endpoints(const std::vector<Port>& ports, const Values& values) {
  std::vector<Model::Endpoint> result;
  for (size_t i = 0; i < ports.size(); ++i) {
    const Facts& facts = values[i]->facts;
    result.push_back({ports[i],
                      {.dtype = facts.dtype, .ranked = facts.ranked, .shape = facts.shape},
                      to_dims(values[i]->hint.shape)});
  }
  return result;
}

/// Names the values that lowerings made, so that steps can be traced to one another.
void name_values(Graph& graph, size_t& count) {
  for (Node& node : graph.nodes) {
    for (const ValuePtr& output : node.outputs) {
      if (output && output->name.empty()) output->name = fmt::format("{}%{}", node.name, count++);
    }
    for (Graph& body : node.bodies) name_values(body, count);
  }
}

}  // namespace

Model::Model(const Reader& read, const Options& options) : seed_(options.seed) {
  if (options.strict && options.backends.empty()) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "strict needs a list of backends to be strict about");
  }
  const Registry registry(options.plugins);
  for (const auto& [path, reason] : registry.skipped()) {
    options.log(TENON_LOG_WARNING, fmt::format("{} was skipped: {}", path, reason));
  }
  const std::vector<Tier> ranked = rank_backends(registry, options);
  for (const auto& [option, value] : options.backend_options) registry.check_option(option);
  host_ = std::make_unique<Host>(options, ranked);
  const Tiers tiers(ranked, *host_);
  const Tiers folding_tiers = tiers.for_folding();

  Workspace workspace;
  if (options.simplify) {
    workspace.fold = [&](const Node& node) { return fold_constants(node, folding_tiers, *host_); };
  }
  const auto find_op = [&](std::string_view name) { return registry.find_op(name); };
  ImportedModel imported = read({options.shapes, options.taps, find_op}, workspace);
  Graph& graph = imported.graph;
  if (options.simplify) simplify(graph, workspace);
  if (options.precision != TENON_FLOAT32) lower_precision(graph, workspace, options.precision);
  inputs_ = endpoints(imported.inputs, graph.inputs);
  outputs_ = endpoints(imported.outputs, graph.outputs);
  metadata_ = std::move(imported.metadata);

  schedule(graph, workspace, tiers, {options.simplify, options.resident});
  if (options.strict) require_backends(graph, options.backends);
  size_t unnamed = 0;
  name_values(graph, unnamed);
  program_ = prepare(std::move(graph), *host_, {options.tune, options.progress, true});
  host_->store().save();
}

Model::~Model() = default;

size_t Model::thread_count() const {
  return host_->thread_count();
}

const Device& Model::device(std::string_view backend) const {
  if (const Device* found = host_->find_device(backend)) return *found;
  fail(TENON_ERROR_INVALID_ARGUMENT, "the model uses no device of a backend \"{}\"", backend);
}

std::vector<StepNote> Model::explain() const {
  std::vector<StepNote> notes(list_steps(*program_).size());
  Frame frame(*program_);
  for (size_t i = 0; i < inputs_.size(); ++i) frame.input(i).dims = inputs_[i].hint;
  try {
    frame.foresee(&notes);
  } catch (const Error& error) {
    host_->log(
        TENON_LOG_WARNING,
        fmt::format("the hint shapes do not fit; give others with --shape: {}", error.what()));
  }
  return notes;
}

}  // namespace tenon::core
