// Checks the options against the plugins, and lends the backends to constant folding.
#include "core/runtime/prepare/loader.hpp"

#include "core/environment/host.hpp"
#include "core/passes/quantised/fold_quantisation.hpp"
#include "core/passes/simplify.hpp"
#include "core/runtime/prepare/fold.hpp"

namespace tenon::core {
namespace {

std::vector<Tier> open_backends(const Registry& registry, const Options& options) {
  if (options.strict && options.backends.empty()) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "strict needs a list of backends to be strict about");
  }
  for (const auto& [path, reason] : registry.skipped()) {
    options.log(TENON_LOG_WARNING, fmt::format("{} was skipped: {}", path, reason));
  }
  std::vector<Tier> ranked = rank_backends(registry, options);
  for (const auto& [option, value] : options.backend_options) registry.check_option(option);
  return ranked;
}

}  // namespace

Loader::Loader(const Options& options)
    : options_(&options),
      budget_(std::make_shared<Budget>(options.limits)),
      in_force_(*budget_),
      registry_(options.plugins),
      ranked_(open_backends(registry_, options)),
      host_(std::make_shared<Host>(options, ranked_)),
      tiers_(ranked_, *host_) {
  if (!options.simplify) return;
  workspace_.fold = [this, tiers = tiers_.for_folding()](const Node& node) {
    const bool is_kept = workspace_.keeps_quantised_weights && dequantises_weights(node);
    return is_kept ? std::nullopt : fold_constants(node, tiers, *host_);
  };
}

ImportedModel Loader::read(const Reader& reader) {
  const auto find_op = [this](std::string_view name) { return registry_.find_op(name); };
  workspace_.keeps_quantised_weights = true;
  ImportedModel model =
      reader({options_->shapes, options_->taps, find_op, options_->signature}, workspace_);
  if (options_->simplify && !model.is_simplified) {
    simplify(model.graph, workspace_);
    model.is_simplified = true;
  }
  return model;
}

}  // namespace tenon::core
