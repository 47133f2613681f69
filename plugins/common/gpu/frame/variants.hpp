// How a kernel offers its variants for tuning, and learns which one to make.
#pragma once

#include <tenon/ext/tune.h>
#include <tenon/sdk/node.hpp>

#include <optional>
#include <string>
#include <vector>

#include "common/gpu/frame/launch.hpp"

namespace tenon::gpu {

/// A variant is any value with a `name()`.
template <class Variant>
std::vector<std::string> names_of(const std::vector<Variant>& variants) {
  std::vector<std::string> names;
  names.reserve(variants.size());
  for (const Variant& variant : variants) names.push_back(variant.name());
  return names;
}

/// The one that is the node's candidate, or else that the option `variant` names.
template <class Variant>
std::optional<Variant> named_variant(const std::vector<Variant>& variants, const sdk::Node& node,
                                     const sdk::Environment& environment) {
  const std::string_view name =
      node.candidate().empty() ? environment.option("variant") : node.candidate();
  for (const Variant& variant : variants) {
    if (variant.name() == name) return variant;
  }
  return std::nullopt;
}

/// The elements that a work-item takes, and the work-items of a group.
struct Share {
  int64_t run = 1;
  int64_t items = Launch::usual_group_size;

  std::string name() const { return sdk::text("run", run, "/", items); }
};

/// The base of a kernel class whose variants are shares, with any of these runs.
template <int64_t... runs>
class Tunable : public Launcher {
 public:
  static std::vector<std::string> candidates(const sdk::Node& /*node*/,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    if (effort != TENON_TUNE_EXHAUSTIVE) return {};
    return names_of(shares(environment));
  }

  Tunable(const sdk::Node& node, const sdk::Environment& environment)
      : chosen_(named_variant(shares(environment), node, environment)) {}

 protected:
  /// The share that was chosen, which the step then reports, or else the usual one.
  Share share(sdk::ResizeContext& context, Share usual = {}) const {
    if (chosen_) context.set_algorithm(chosen_->name());
    return chosen_.value_or(usual);
  }

 private:
  static std::vector<Share> shares(const sdk::Environment& environment) {
    std::vector<Share> all;
    for (const int64_t items : {64, 128, 256, 512}) {
      if (items > environment.device<Device>().limits().group_size) break;
      all.insert(all.end(), {Share{runs, items}...});
    }
    return all;
  }

  std::optional<Share> chosen_;
};

}  // namespace tenon::gpu
