// The numbered, seeded cases of one kernel.
#pragma once

#include "cli/check/cases/generators.hpp"
#include "cli/check/layer/watch.hpp"
#include "cli/check/settings.hpp"

namespace tenon::cli {

class CaseSeries {
 public:
  /// The cases below this number have the sizes of real models, and ever less common attributes.
  static constexpr size_t first_odd_case = 24;

  CaseSeries(const WatchedCreator& creator, const CheckSettings& settings);

  /// How many of the odd cases should reach the kernel.
  size_t wanted() const;
  /// How many may be tried for that.
  size_t most_tries() const;
  /// False for a plugin's own op, whose cases expect nothing.
  bool has_oracle() const;

  /// The model and its inputs; nothing if that case's generator does not suit the kernel.
  std::optional<TestCase> draw(size_t number) const;
  /// Adds the outputs that `reference` gives, and drops the data sets that it does not take.
  /// Returns whether any is left.
  bool complete(TestCase& test) const;

 private:
  DraftTerms terms_of(size_t number) const;
  Options oracle_options() const;

  const WatchedCreator* creator_;
  const CheckSettings* settings_;
  Generators generators_;
};

}  // namespace tenon::cli
