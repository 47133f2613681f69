// A model's way from its file to its program.
#include "core/runtime/prepare/model.hpp"

#include "core/passes/precision.hpp"
#include "core/passes/quantised/fold_quantisation.hpp"
#include "core/runtime/frame.hpp"
#include "core/runtime/host.hpp"
#include "core/runtime/prepare/loader.hpp"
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

Model::Model(const Reader& read, const Options& options, Recorder recorder) : seed_(options.seed) {
  Loader loader(options);
  host_ = loader.host();
  ImportedModel imported = loader.read(read);
  Store& store = host_->store();
  if (imported.tenon_file) store.attach(imported.tenon_file, options.prepared, std::move(recorder));
  while (!build(std::move(imported), loader, options)) imported = loader.read(read);
  if (store.prepared() != nullptr) store.prepared()->report();
  store.save();
}

bool Model::build(ImportedModel imported, Loader& loader, const Options& options) {
  Workspace& workspace = loader.workspace();
  Graph& graph = imported.graph;
  if (options.precision == TENON_BFLOAT16 && !host_->has_devices()) {
    allow_rounding(graph, options.precision);
  } else if (options.precision != TENON_FLOAT32) {
    lower_precision(graph, workspace, options.precision);
  }
  if (options.simplify) fold_quantisation(graph, workspace);
  inputs_ = endpoints(imported.inputs, graph.inputs);
  outputs_ = endpoints(imported.outputs, graph.outputs);
  metadata_ = std::move(imported.metadata);

  schedule(graph, workspace, loader.tiers(), {options.simplify, options.resident});
  if (options.strict) require_backends(graph, options.backends);
  size_t unnamed = 0;
  name_values(graph, unnamed);
  Declines& declines = loader.tiers().declines();
  const size_t declined_before = declines.size();
  program_ = prepare(std::move(graph), *host_, {options.tune, options.progress, true, &declines});
  if (declines.size() != declined_before) program_ = nullptr;
  return program_ != nullptr;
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
