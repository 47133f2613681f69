// The C API's account of who runs each step.
#include "core/registry/plugin.hpp"
#include "host/api/boundary.hpp"

namespace tenon::api {
namespace {

std::vector<const char*> names_of(const core::Values& values) {
  std::vector<const char*> names;
  for (const core::ValuePtr& value : values) names.push_back(value ? value->name.c_str() : "");
  return names;
}

std::vector<const tenon_refusal*> refusals_of(const core::Node& node, Keeper& keeper) {
  std::vector<const tenon_refusal*> refusals;
  for (const core::Refusal& refusal : node.assignment->refusals) {
    refusals.push_back(&keeper.keep(
        tenon_refusal{sizeof(tenon_refusal), refusal.backend.c_str(), refusal.reason.c_str()}));
  }
  return refusals;
}

tenon_step describe(const core::Step& step, core::StepNote note, Keeper& keeper) {
  const core::Node& node = step.node;
  return {.struct_size = sizeof(tenon_step),
          .name = node.name.c_str(),
          .op = step.op_name(),
          .sources = node.sources.c_str(),
          .backend = step.backend_name(),
          .kernel = step.kernel ? step.kernel->creator().name.c_str() : "",
          .format = keeper.text(core::format_name(node.outputs[0]->format)),
          .dtype = node.outputs[0]->dtype(),
          .at_resize = step.at_resize() ? 1 : 0,
          .depth = step.depth,
          .algorithm = keeper.text(std::move(note.algorithm)),
          .shape = keeper.text(std::move(note.shape)),
          .input_count = node.inputs.size(),
          .inputs = keeper.list(names_of(node.inputs)),
          .output_count = node.outputs.size(),
          .outputs = keeper.list(names_of(node.outputs)),
          .refusal_count = node.assignment->refusals.size(),
          .refusals = keeper.list(refusals_of(node, keeper))};
}

/// Planning calls plugins, and they the application, so it is done outside the lock.
const std::vector<const tenon_step*>& steps_of(const tenon_model& model) {
  if (const std::lock_guard lock(model.mutex); model.steps) return model.steps->steps;
  std::vector<core::StepNote> notes = model.model->explain();
  auto described = std::make_unique<DescribedSteps>();
  Keeper& keeper = described->keeper;
  for (const core::Step* step : core::list_steps(model.model->program())) {
    described->steps.push_back(
        &keeper.keep(describe(*step, std::move(notes[step->number]), keeper)));
  }
  const std::lock_guard lock(model.mutex);
  if (!model.steps) model.steps = std::move(described);
  return model.steps->steps;
}

}  // namespace
}  // namespace tenon::api

tenon_status tenon_model_steps(const tenon_model* model, const tenon_step* const** steps,
                               size_t* count) {
  using tenon::api::required;
  return tenon::api::guard([&] {
    const auto& described = tenon::api::steps_of(required(model, "model"));
    required(steps, "steps") = described.data();
    required(count, "count") = described.size();
  });
}
