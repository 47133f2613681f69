// Times a case on the plugin and on `cpu`.
#pragma once

#include "cli/check/trial.hpp"

namespace tenon::cli {

/// The least times of the steps of a case's first data set, without copies to and from a device and
/// without changes of format.
struct Speed {
  double seconds;
  std::optional<double> cpu_seconds;  // nothing if `cpu` cannot run the case
};

Speed measure_speed(const Regime& subject, const TestCase& test, const CheckSettings& settings);

}  // namespace tenon::cli
