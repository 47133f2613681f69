// Ranks backends and collects their offers.
#include "core/schedule/tiers.hpp"

#include "core/graph/quantisation.hpp"
#include "core/registry/node_view.hpp"
#include "core/registry/registry.hpp"
#include "core/runtime/host.hpp"

namespace tenon::core {
namespace {

const Backend& named_backend(const Registry& registry, const std::string& name) {
  if (const Backend* backend = registry.find_backend(name)) return *backend;
  std::string present;
  for (const Backend* backend : registry.backends()) {
    present += sdk::text(present.empty() ? "" : ", ", backend->name);
  }
  fail(TENON_ERROR_NO_BACKEND, "the backend \"{}\" was not found; there is {}. {}", name, present,
       registry.describe_search());
}

/// Only a stranger's failure to start is survivable: without `cpu` all would crawl.
Tier default_tier(const Registry& registry, const Log& log) {
  Tier tier;
  for (const Backend* backend : registry.backends()) {
    if (backend->abi.kind != TENON_BACKEND_CPU) continue;
    try {
      backend->device();
      tier.push_back(backend);
    } catch (const Error& error) {
      if (backend->name == "cpu") throw;
      log(TENON_LOG_WARNING, error.what());
    }
  }
  return tier;
}

bool can_have_format(const ValuePtr& value) {
  return value && value->facts.ranked && value->facts.rank() >= 2;
}

Choice opening_terms(const Node& node, const Creator& creator, Format format) {
  Choice choice{&creator, 0, std::vector<Format>(node.inputs.size()),
                std::vector<uint32_t>(node.inputs.size()),
                std::vector<Format>(node.outputs.size())};
  choice.output_formats[0] = format;
  if (can_have_format(node.input(0)) &&
      node.inputs[0]->facts.rank() == node.outputs[0]->facts.shape.size()) {
    choice.input_formats[0] = format;
  }
  return choice;
}

/// Why the host cannot meet the terms; nothing if it can.
std::optional<std::string> objection(const Node& node, const Choice& choice) {
  const auto fits = [](const Values& values, const std::vector<Format>& formats, size_t i) {
    if (!values[i] || formats[i] == TENON_FORMAT_PLAIN) return true;
    const bool is_known =
        formats[i] == TENON_FORMAT_CHANNELS_LAST || TENON_FORMAT_LANES(formats[i]) != 0;
    return is_known && can_have_format(values[i]);
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Format format = choice.input_formats[i];
    if (!fits(node.inputs, choice.input_formats, i) ||
        (format != TENON_FORMAT_PLAIN && node.inputs[i] && is_shaping_input(node, i))) {
      return fmt::format("input {} cannot be {}", i, format_name(format));
    }
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (fits(node.outputs, choice.output_formats, i)) continue;
    return fmt::format("output {} cannot be {}", i, format_name(choice.output_formats[i]));
  }
  if (!(choice.cost >= 0 && choice.cost < 1e30)) return "its cost is not a time";
  return std::nullopt;
}

bool has_narrow_operand(const Node& node) {
  const auto is_narrow = [](const ValuePtr& value) {
    return value && sdk::is_narrow(value->dtype());
  };
  return std::any_of(node.inputs.begin(), node.inputs.end(), is_narrow) ||
         std::any_of(node.outputs.begin(), node.outputs.end(), is_narrow);
}

/// Lets the creator set its terms in `choice`. Returns its reason if it declines.
std::optional<std::string> negotiate(const Node& node, const NodeView& view,
                                     const tenon_environment* environment, Choice& choice) {
  const tenon_creator& abi = choice.creator->abi;
  if ((abi.flags & TENON_CREATOR_QUANTISED) == 0 && needs_quantised_creator(node)) {
    return "it takes no quantised operands";
  }
  if (!node.expression.empty() && !node.is("Elementwise") &&
      (abi.flags & TENON_CREATOR_EPILOGUE) == 0) {
    return "it takes no epilogue";
  }
  if ((abi.flags & TENON_CREATOR_QUANTISED) == 0 && has_narrow_operand(node)) {
    return "it takes no narrow types";
  }
  tenon_offer offer{sizeof offer, 0, choice.input_formats.data(), choice.input_flags.data(),
                    choice.output_formats.data()};
  tenon_error error;
  error.message[0] = '\0';
  const tenon_status status =
      abi.accept ? abi.accept(abi.user_data, view.get(), environment, &offer, &error) : TENON_OK;
  if (status == TENON_ERROR_UNSUPPORTED) return message_of(error);
  if (status != TENON_OK) {
    fail(status, "{}: the backend \"{}\" failed: {}", node.describe(),
         choice.creator->backend->name, message_of(error));
  }
  choice.cost = offer.cost;
  return objection(node, choice);
}

}  // namespace

std::vector<Tier> rank_backends(const Registry& registry, const Options& options) {
  if (registry.backends().empty()) {
    fail(TENON_ERROR_NO_BACKEND, "no backend was found. {}", registry.describe_search());
  }
  std::vector<Tier> tiers;
  const auto append = [&](const Backend* backend) {
    if (backend == nullptr) return;
    backend->device();
    if (std::find(tiers.begin(), tiers.end(), Tier{backend}) == tiers.end()) {
      tiers.push_back({backend});
    }
  };
  for (const std::string& name : options.backends) append(&named_backend(registry, name));
  if (options.backends.empty()) {
    tiers.push_back(default_tier(registry, options.log));
  } else {
    append(registry.find_backend("cpu"));
  }
  for (const Backend* backend : registry.backends()) {
    if (backend->abi.kind == TENON_BACKEND_LAST_RESORT) append(backend);
  }
  return tiers;
}

Tiers::Tiers(std::vector<Tier> tiers, const Host& host) : tiers_(std::move(tiers)), host_(&host) {
  for (const Tier& tier : tiers_) {
    for (const Backend* backend : tier) {
      for (const auto& [op, creators] : backend->creators) {
        for (const Creator& creator : creators) formats_.insert(creator.abi.format);
      }
    }
  }
  formats_.erase(TENON_FORMAT_ANY);
}

Tiers Tiers::for_folding() const {
  Tiers result = *this;
  std::erase_if(result.tiers_, [](const Tier& tier) {
    return tier.empty() || tier[0]->abi.kind == TENON_BACKEND_ON_REQUEST;
  });
  result.formats_ = {TENON_FORMAT_PLAIN};
  return result;
}

std::optional<size_t> Tiers::last_resort() const {
  for (size_t tier = 0; tier < size(); ++tier) {
    if (!tiers_[tier].empty() && tiers_[tier][0]->abi.kind == TENON_BACKEND_LAST_RESORT)
      return tier;
  }
  return std::nullopt;
}

bool Tiers::has_creator(size_t tier, std::string_view op) const {
  return std::any_of(tiers_[tier].begin(), tiers_[tier].end(),
                     [&](const Backend* backend) { return !backend->creators_for(op).empty(); });
}

Assignment Tiers::ask(const Node& node, size_t tier) const {
  Assignment assignment{.way = Assignment::Way::kernel, .tier = tier};
  if (!has_creator(tier, node.op->name)) return assignment;
  const NodeView view(node);
  for (const Backend* backend : tiers_[tier]) {
    ask_creators(node, view, backend->creators_for(node.op->name), assignment);
  }
  return assignment;
}

Assignment Tiers::ask(const Node& node, size_t tier, const Creator& creator) const {
  Assignment assignment{.way = Assignment::Way::kernel, .tier = tier};
  ask_creators(node, NodeView(node), {&creator, 1}, assignment);
  return assignment;
}

Assignment Tiers::claim(const Node& node, size_t tier) const {
  Assignment named = ask(node, tier);
  if (!named.choices.empty() || !node.op->regions) return named;
  Assignment raster = ask(as_raster(node), tier);
  raster.way = Assignment::Way::raster;
  raster.refusals.insert(raster.refusals.begin(), named.refusals.begin(), named.refusals.end());
  return raster;
}

/// `creators` are one backend's, by falling priority.
void Tiers::ask_creators(const Node& node, const NodeView& view, std::span<const Creator> creators,
                         Assignment& assignment) const {
  const ValuePtr& result = node.outputs[0];
  const bool plain_only = !can_have_format(result) || node.is("Raster");
  const size_t offers_before = assignment.choices.size();
  std::vector<Refusal> refusals;
  std::map<Format, int32_t> winning_priority;
  for (const Creator& creator : creators) {
    const tenon_creator& abi = creator.abi;
    if (abi.dtype != TENON_DTYPE_ANY && abi.dtype != result->dtype()) continue;
    for (const Format format : formats_) {
      if (abi.format != TENON_FORMAT_ANY && abi.format != format) continue;
      if (plain_only && format != TENON_FORMAT_PLAIN) continue;
      const auto winner = winning_priority.find(format);
      if (winner != winning_priority.end() && winner->second > abi.priority) continue;

      Choice choice = opening_terms(node, creator, format);
      choice.device = host_->device(*creator.backend);
      const auto reason = negotiate(node, view, host_->environment(*creator.backend), choice);
      if (reason) {
        refusals.push_back({creator.backend->name, creator.name + ": " + *reason});
        continue;
      }
      winning_priority[format] = abi.priority;
      const auto dearer =
          std::find_if(assignment.choices.begin(), assignment.choices.end(),
                       [&](const Choice& other) { return other.cost > choice.cost; });
      assignment.choices.insert(dearer, std::move(choice));
    }
  }
  // A backend has declined only if none of its creators accepted.
  if (assignment.choices.size() != offers_before) return;
  assignment.refusals.insert(assignment.refusals.end(), refusals.begin(), refusals.end());
}

}  // namespace tenon::core
