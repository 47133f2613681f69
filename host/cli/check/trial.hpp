// Puts one case through every way in which the host may run its kernels.
#pragma once

#include <map>

#include "cli/check/layer/watch.hpp"
#include "cli/check/settings.hpp"
#include "cli/data/test_case.hpp"

namespace tenon::cli {

/// Loads a case's model with its kernels under a regime.
Model load_under(const Regime& regime, const TestCase& test, Options options);

/// The backend's name, and for a case that may need them the plugin's other backends.
std::string backends_for(const Regime& regime);

class Trial {
 public:
  /// Told what is about to be done, in words that can follow a finding.
  using Announce = std::function<void(const std::string&)>;
  /// Gives a case its expected outputs; false if it turns out to be invalid.
  using Complete = std::function<bool(TestCase&)>;

  /// `subject` names the backend, and the creator if one is pinned.
  Trial(const Regime& subject, const CheckSettings& settings, Announce announce);

  /// Returns whether the case reached a watched kernel; the creators' tallies then say how. Throws
  /// the first finding. `complete` is called only if a kernel is chosen.
  bool run(TestCase& test, const Complete& complete = {});

  /// The largest share of its tolerance that any element has used.
  double worst_error() const { return worst_error_; }
  size_t candidate_count() const { return candidate_uses_.size(); }

 private:
  Model load(const Regime& regime, const TestCase& test, const std::string& how) const;
  void run_in_turn(const Model& model, TestCase& test, Placement placement, const std::string& how);
  void run_strided(TestCase& test);
  void run_candidates(TestCase& test);
  void run_concurrently(const TestCase& test) const;

  Regime guarded_;
  const CheckSettings* settings_;
  Announce announce_;
  std::map<std::string, size_t> candidate_uses_;
  double worst_error_ = 0;
};

}  // namespace tenon::cli
