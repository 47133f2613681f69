// Takes turns between the plugin and `cpu`, so that both meet the same machine.
#include "cli/check/speed.hpp"

#include <chrono>
#include <cmath>

#include "cli/inputs.hpp"

namespace tenon::cli {
namespace {

class StepTimer {
 public:
  StepTimer(const Model& model, const DataSet& data) : session_(model) {
    bind_inputs(session_, data.inputs);
    session_.set_callbacks(nullptr, [this, steps = model.steps()](const tenon_step_event& event) {
      const std::string_view op = event.op;
      const std::string_view sources = steps[event.step]->sources;
      if (op != "Upload" && op != "Download" && op != "Convert" && sources != "Convert")
        sum_ += event.seconds;
      return Session::Next::proceed;
    });
  }

  /// Twice, so that the second run finds its data in cache.
  void sample() {
    for (int run = 0; run < 2; ++run) {
      sum_ = 0;
      session_.run();
      least_ = std::min(least_, sum_);
    }
  }

  double least() const { return least_; }

 private:
  Session session_;
  double sum_ = 0;
  double least_ = INFINITY;
};

}  // namespace

Speed measure_speed(const Regime& subject, const TestCase& test, const CheckSettings& settings) {
  Regime regime = subject;
  regime.is_timed = true;
  const DataSet& data = test.data_sets[0];
  StepTimer own(load_under(regime, test, settings.options(backends_for(regime), 1)), data);
  std::optional<StepTimer> cpu;
  try {
    cpu.emplace(test.load(settings.options("cpu", 1)), data);
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_UNSUPPORTED) throw;
  }
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(40);
  for (int round = 0; round < 2 || std::chrono::steady_clock::now() < end; ++round) {
    own.sample();
    if (cpu) cpu->sample();
  }
  return {own.least(), cpu ? std::optional(cpu->least()) : std::nullopt};
}

}  // namespace tenon::cli
