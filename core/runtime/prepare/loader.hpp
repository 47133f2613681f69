// The first half of a model's way: finds the backends, reads the graph and simplifies it.
#pragma once

#include "core/import/import.hpp"
#include "core/limits/budget.hpp"
#include "core/registry/registry.hpp"
#include "core/schedule/tiers.hpp"

namespace tenon::core {

/// The options must outlive it. Their limits are in force on its thread while it lives.
class Loader {
 public:
  /// Opens the backends that the options ask for.
  explicit Loader(const Options& options);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// The graph is simplified if the options ask for that.
  ImportedModel read(const Reader& reader);

  const std::shared_ptr<Host>& host() const { return host_; }
  const std::shared_ptr<Budget>& budget() const { return budget_; }
  const Tiers& tiers() const { return tiers_; }
  Workspace& workspace() { return workspace_; }

 private:
  const Options* options_;
  std::shared_ptr<Budget> budget_;
  Budget::Scope in_force_;
  Registry registry_;
  std::vector<Tier> ranked_;
  std::shared_ptr<Host> host_;
  Tiers tiers_;
  Workspace workspace_;
};

}  // namespace tenon::core
