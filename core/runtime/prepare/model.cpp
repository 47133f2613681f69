// A model's way from its file to its program.
#include "core/runtime/prepare/model.hpp"

#include <algorithm>

#include "core/environment/host.hpp"
#include "core/passes/carry/caches.hpp"
#include "core/passes/precision.hpp"
#include "core/passes/quantised/fold_quantisation.hpp"
#include "core/plain_text.hpp"
#include "core/runtime/frame.hpp"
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

void make_c_names(Graph& graph) {
  const auto spell_out = [](const Values& values) {
    for (const ValuePtr& value : values) {
      if (value) spell_out_nuls(value->name);
    }
  };
  spell_out(graph.inputs);
  spell_out(graph.outputs);
  for (Node& node : graph.nodes) {
    spell_out_nuls(node.name);
    spell_out(node.inputs);
    spell_out(node.outputs);
    for (Graph& body : node.bodies) make_c_names(body);
  }
}

/// The C API and plugins take names as C strings. Declines are found by name, so no node's may
/// change once it is scheduled.
void make_c_names(ImportedModel& model) {
  make_c_names(model.graph);
  for (std::vector<Port>* ports : {&model.inputs, &model.outputs}) {
    for (Port& port : *ports) {
      spell_out_nuls(port.name);
      for (std::string& name : port.dim_names) spell_out_nuls(name);
    }
  }
  for (auto& [key, value] : model.metadata) {
    spell_out_nuls(key);
    spell_out_nuls(value);
  }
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

bool Model::Endpoint::takes(std::span<const int64_t> dims) const {
  const auto allows = [](Dim declared, int64_t given) { return !conflict(declared, given); };
  return !facts.ranked || std::ranges::equal(facts.shape, dims, allows);
}

std::string Model::Endpoint::declared_shape() const {
  std::string text;
  for (size_t axis = 0; axis < facts.shape.size(); ++axis) {
    const Dim dim = facts.shape[axis];
    const auto& names = port.dim_names;
    const std::string name = axis < names.size() && !names[axis].empty() ? names[axis] : "?";
    text += (axis == 0 ? "" : ", ") + (dim.known() ? std::to_string(dim.value()) : name);
  }
  return "[" + text + "]";
}

Model::Model(const Reader& read, const Options& options, Recorder recorder) : seed_(options.seed) {
  Loader loader(options);
  budget_ = loader.budget();
  host_ = loader.host();
  ImportedModel imported = loader.read(read);
  Store& store = host_->store();
  if (imported.tenon_file) store.attach(imported.tenon_file, options.prepared, std::move(recorder));
  while (!build(std::move(imported), loader, options)) imported = loader.read(read);
  store.report();
  store.save();
}

bool Model::build(ImportedModel imported, Loader& loader, const Options& options) {
  Workspace& workspace = loader.workspace();
  Graph& graph = imported.graph;
  const size_t state_count = set_states_apart(imported, options.carry);
  const bool only_rounds = options.precision == TENON_BFLOAT16 && !host_->has_devices();
  recognise_caches(graph, workspace, state_count, only_rounds ? TENON_FLOAT32 : options.precision);
  if (only_rounds) {
    allow_rounding(graph, options.precision);
  } else if (options.precision != TENON_FLOAT32) {
    lower_precision(graph, workspace, options.precision);
  }
  if (options.simplify) fold_quantisation(graph, workspace);
  make_c_names(imported);
  list_endpoints(imported, state_count, options);
  metadata_ = std::move(imported.metadata);

  schedule(graph, workspace, loader.tiers(), {options.simplify, options.resident, state_count});
  if (options.strict) require_backends(graph, options.backends);
  size_t unnamed = 0;
  name_values(graph, unnamed);
  Declines& declines = loader.tiers().declines();
  const size_t declined_before = declines.count();
  program_ = prepare(std::move(graph), *host_,
                     {options.tune, options.progress, true, &declines, state_count});
  if (declines.count() != declined_before) program_ = nullptr;
  return program_ != nullptr;
}

void Model::list_endpoints(const ImportedModel& imported, size_t state_count,
                           const Options& options) {
  inputs_ = endpoints(imported.inputs, imported.graph.inputs);
  outputs_ = endpoints(imported.outputs, imported.graph.outputs);
  states_.assign(inputs_.end() - static_cast<ptrdiff_t>(state_count), inputs_.end());
  inputs_.resize(inputs_.size() - state_count);
  outputs_.resize(outputs_.size() - state_count);
  std::vector<FirstShape> shapes = first_shapes(imported, state_count, options.shapes);
  for (size_t i = 0; i < state_count; ++i) {
    states_[i].first_shape = std::move(shapes[i]);
    if (options.shapes.contains(states_[i].port.name) || !states_[i].first_shape) continue;
    states_[i].hint.clear();
    for (const auto& [number, input, axis] : *states_[i].first_shape) {
      states_[i].hint.push_back(input ? inputs_[*input].hint[axis] : number);
    }
  }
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
  const std::shared_ptr<Budget> budget = budget_->for_session();
  const Budget::Scope in_force(*budget);
  std::vector<StepNote> notes(list_steps(*program_).size());
  Frame frame(*program_);
  for (size_t i = 0; i < inputs_.size(); ++i) frame.input(i).dims = inputs_[i].hint;
  for (size_t i = 0; i < states_.size(); ++i)
    frame.input(inputs_.size() + i).dims = states_[i].hint;
  try {
    // Kernels size their tables by the inputs, trusting that the host's memory holds those.
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (program_->slot(program_->inputs[i]).value->device != nullptr) continue;
      const Charge would_fit(checked_byte_size(inputs_[i].facts.dtype, inputs_[i].hint));
    }
    frame.foresee(&notes);
  } catch (const Error& error) {
    host_->log(
        TENON_LOG_WARNING,
        fmt::format("the hint shapes do not fit; give others with --shape: {}", error.what()));
  }
  for (const Step& step : program_->steps) {
    if (step.cache) notes[step.number].algorithm = "cache";
  }
  return notes;
}

}  // namespace tenon::core
