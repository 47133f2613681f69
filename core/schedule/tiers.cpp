// Ranks backends and collects their offers.
#include "core/schedule/tiers.hpp"

#include <tenon/ext/partition.h>

#include "core/environment/host.hpp"
#include "core/graph/own_format.hpp"
#include "core/ops/infer.hpp"
#include "core/ops/quantisation.hpp"
#include "core/registry/node_view.hpp"
#include "core/registry/registry.hpp"
#include "core/schedule/enclose.hpp"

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
      if (backend->name == "cpu" || error.status() == TENON_ERROR_OUT_OF_MEMORY) throw;
      log(TENON_LOG_WARNING, error.what());
    }
  }
  return tier;
}

bool can_have_format(const ValuePtr& value, Format format) {
  if (format == TENON_FORMAT_PLAIN) return true;
  if (!value || !value->facts.ranked) return false;
  // A Raster converts to the other formats, and moves no narrow dtype.
  return is_own_format(format) || (value->facts.rank() >= 2 && !sdk::is_narrow(value->dtype()));
}

Choice opening_terms(const Node& node, const Creator& creator, Format format) {
  Choice choice{&creator, 0, std::vector<Format>(node.inputs.size()),
                std::vector<uint32_t>(node.inputs.size()),
                std::vector<Format>(node.outputs.size())};
  choice.output_formats[0] = format;
  if (format != TENON_FORMAT_PLAIN && can_have_format(node.input(0), format) &&
      node.inputs[0]->facts.rank() == node.outputs[0]->facts.shape.size()) {
    choice.input_formats[0] = format;
  }
  return choice;
}

/// Why the host cannot meet the terms; nothing if it can.
std::optional<std::string> objection(const Node& node, const Choice& choice) {
  const auto fits = [&](const Values& values, const std::vector<Format>& formats, size_t i) {
    if (!values[i] || formats[i] == TENON_FORMAT_PLAIN) return true;
    const bool is_known = formats[i] == TENON_FORMAT_CHANNELS_LAST ||
                          TENON_FORMAT_LANES(formats[i]) != 0 ||
                          choice.creator->backend->converters.contains(formats[i]);
    return is_known && can_have_format(values[i], formats[i]);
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

/// Shows the node to `question(tenon_error*)`, if the creator's flags allow that. Returns the
/// reason for a refusal.
template <class Question>
std::optional<std::string> consult(const Creator& creator, const Node& node, Question question) {
  const uint32_t flags = creator.abi.flags;
  if (!node.expression.empty() && !node.is("Elementwise") &&
      (flags & TENON_CREATOR_EPILOGUE) == 0) {
    return "it takes no epilogue";
  }
  if ((flags & TENON_CREATOR_QUANTISED) == 0 && needs_quantised_creator(node)) {
    return "it takes no quantised operands";
  }
  tenon_error error;
  error.message[0] = '\0';
  const tenon_status status = question(&error);
  if (status == TENON_OK) return std::nullopt;
  if (status == TENON_ERROR_UNSUPPORTED) return message_of(error);
  blame(node.describe(), creator.backend->failure(status, error));
}

/// Lets the creator set its terms in `choice`. Returns its reason if it declines.
std::optional<std::string> negotiate(const Node& node, const NodeView& view,
                                     const tenon_environment* environment, Choice& choice) {
  const tenon_creator& abi = choice.creator->abi;
  tenon_offer offer{sizeof offer, 0, choice.input_formats.data(), choice.input_flags.data(),
                    choice.output_formats.data()};
  std::optional<std::string> reason = consult(*choice.creator, node, [&](tenon_error* error) {
    return abi.accept ? abi.accept(abi.user_data, view.get(), environment, &offer, error)
                      : TENON_OK;
  });
  choice.cost = offer.cost;
  return reason ? reason : objection(node, choice);
}

/// The creator's reason, if it does not support the node as a part.
std::optional<std::string> ask_for_support(const Creator& creator, const Node& node,
                                           const tenon_environment* environment) {
  if (!can_be_part(node)) return "its results or their shapes are known only in a run";
  return consult(creator, node, [&](tenon_error* error) {
    const auto table = find_extension<tenon_partition>(creator, TENON_EXTENSION_PARTITION);
    return table.supports(creator.abi.user_data, NodeView(node).get(), environment, error);
  });
}

bool is_for_dtype(const Creator& creator, const Node& node) {
  return creator.abi.dtype == TENON_DTYPE_ANY || creator.abi.dtype == node.outputs[0]->dtype();
}

bool is_for_format(const Creator& creator, const Node& node, Format format) {
  const Format registered = creator.abi.format;
  return (registered == TENON_FORMAT_ANY ? !is_own_format(format) : registered == format) &&
         (node.is("Raster") ? format == TENON_FORMAT_PLAIN
                            : can_have_format(node.outputs[0], format));
}

std::vector<const Creator*> find_partitioners(const Tier& tier) {
  std::vector<const Creator*> found;
  for (const Backend* backend : tier) {
    for (const Creator& creator : backend->creators_for("Subgraph")) {
      if (find_extension<tenon_partition>(creator, TENON_EXTENSION_PARTITION).supports) {
        found.push_back(&creator);
      }
    }
  }
  return found;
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
    partitioners_.push_back(find_partitioners(tier));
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
  result.partitioners_.assign(result.size(), {});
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

Assignment Tiers::ask_about_subgraph(const Node& node, size_t tier, const Creator& creator) const {
  Assignment assignment{.way = Assignment::Way::kernel,
                        .tier = tier,
                        .shaping_inputs = node.assignment->shaping_inputs};
  ask_creators(node, NodeView(node), {&creator, 1}, assignment);
  return assignment;
}

Assignment Tiers::claim(const Node& node, size_t tier) const {
  if (node.is("Subgraph")) return {};  // only the creator that wanted these parts is asked
  Assignment named = ask(node, tier);
  if (!named.choices.empty() || !node.op->regions) return named;
  Assignment raster = ask(as_raster(node), tier);
  raster.way = Assignment::Way::raster;
  raster.refusals.insert(raster.refusals.begin(), named.refusals.begin(), named.refusals.end());
  return raster;
}

Assignment Tiers::ask_as_part(const Node& node, size_t tier, const Refusals& earlier) const {
  Assignment assignment{.way = Assignment::Way::part, .tier = tier};
  for (const Creator* creator : partitioners_[tier]) {
    if (!is_for_dtype(*creator, node)) continue;
    const Backend& backend = *creator->backend;
    const auto given_back = std::find_if(earlier.begin(), earlier.end(), [&](const Refusal& other) {
      return other.given_back_by == creator;
    });
    if (given_back != earlier.end()) {
      assignment.refusals.push_back(*given_back);
    } else if (const Refusal* declined = declines_->find(*creator, node)) {
      assignment.refusals.push_back(*declined);
    } else if (const auto reason = ask_for_support(*creator, node, host_->environment(backend))) {
      assignment.refusals.push_back({backend.name, creator->name + ": " + *reason});
    } else {
      assignment.choices.push_back({.creator = creator, .device = host_->device(backend)});
      break;
    }
  }
  return assignment;
}

Assignment Tiers::converter(Format own) const {
  for (size_t tier = 0; tier < size(); ++tier) {
    for (const Backend* backend : tiers_[tier]) {
      const auto found = backend->converters.find(own);
      if (found == backend->converters.end()) continue;
      const Choice choice{
          .creator = &found->second,
          .input_flags = {0},
          .device = OwnFormat::find(own)->has_kernel() ? host_->device(*backend) : nullptr};
      return {.way = Assignment::Way::kernel, .tier = tier, .choices = {choice}};
    }
  }
  fail(TENON_ERROR_INTERNAL, "no backend has the format {}", format_name(own));
}

/// `creators` are one backend's, by falling priority.
void Tiers::ask_creators(const Node& node, const NodeView& view, std::span<const Creator> creators,
                         Assignment& assignment) const {
  const size_t offers_before = assignment.choices.size();
  Refusals refusals;
  std::map<Format, int32_t> winning_priority;
  for (const Creator& creator : creators) {
    const tenon_creator& abi = creator.abi;
    if (!is_for_dtype(creator, node)) continue;
    if (const Refusal* declined = declines_->find(creator, node)) {
      refusals.push_back(*declined);
      continue;
    }
    for (const Format format : formats_) {
      if (!is_for_format(creator, node, format)) continue;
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
