// `tenon diff`: runs a model two ways, and names the first step that differs or gives NaN.
//
// The two ways have different steps, so values are matched by name. The baseline runs first and
// keeps a copy of each value that the subject also makes.
#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <map>

#include "cli/commands/commands.hpp"
#include "cli/failure.hpp"
#include "cli/image_input.hpp"
#include "cli/inputs.hpp"
#include "cli/model_flags.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

Options baseline_options(const Arguments& arguments) {
  std::vector<std::string> settings = arguments.texts("against");
  if (settings.empty()) settings = {"backends=reference", "simplify=false", "precision=fp32"};
  Options options = model_options(arguments);
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == setting.npos) wrong_call(R"(--against takes KEY=VALUE, not "{}")", setting);
    options.set(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return options;
}

size_t count_nans(const Array& array) {
  size_t nans = 0;
  for (size_t i = 0, count = array.count(); i < count; ++i)
    nans += std::isnan(array.get(i)) ? 1 : 0;
  return nans;
}

struct Distance {
  double relative = 0;  // the norm of the difference over the norm of the baseline
  double largest = 0;
};

Distance distance(const Array& actual, const Array& expected) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  Number difference_squares = 0;
  Number squares = 0;
  Number largest = 0;
  for (size_t i = 0, count = expected.count(); i < count; ++i) {
    const Number got = actual.get(i);
    const Number wanted = expected.get(i);
    if (std::isinf(wanted) && got == wanted) continue;
    if (!std::isfinite(got) || !std::isfinite(wanted)) return {infinite, infinite};
    difference_squares += (got - wanted) * (got - wanted);
    squares += wanted * wanted;
    largest = std::max(largest, std::abs(got - wanted));
  }
  const Number ratio = difference_squares / (squares > 0 ? squares : 1);
  return {static_cast<double>(std::sqrt(ratio)), static_cast<double>(largest)};
}

/// Judges the subject's values one by one.
class Judge {
 public:
  explicit Judge(double tolerance) : tolerance_(tolerance) {}

  /// What is wrong with `actual`, or "". `expected` is null if the baseline has no such value.
  std::string fault(const Array& actual, const Array* expected) {
    if (const size_t nans = count_nans(actual)) {
      const bool both = expected != nullptr && count_nans(*expected) > 0;
      return fmt::format("is NaN in {} of {} elements{}", nans, actual.count(),
                         both ? ", and the baseline has NaN too" : "");
    }
    if (expected == nullptr) return "";
    if (shape_text(actual.dims()) != shape_text(expected->dims())) {
      return fmt::format("is {}, but {} in the baseline", actual.type_text(),
                         expected->type_text());
    }
    const Distance apart = distance(actual, *expected);
    ++compared_;
    worst_ = std::max(worst_, apart.relative);
    if (sdk::is_float(actual.dtype()) ? apart.relative <= tolerance_ : apart.largest == 0)
      return "";
    return fmt::format("differs with a relative error of {:.3g} (the largest difference is {:.3g})",
                       apart.relative, apart.largest);
  }

  size_t compared() const { return compared_; }
  double worst() const { return worst_; }

 private:
  double tolerance_;
  size_t compared_ = 0;
  double worst_ = 0;
};

/// Values by name, in the order of their making: a loop's body makes one in each trip.
using Values = std::map<std::string, std::deque<Array>, std::less<>>;

/// Runs the model and calls `visit(step, name, tensor)` for each value that a step makes, until
/// that returns false.
template <class Visit>
void run_visiting(Session& session, const Visit& visit) {
  const auto steps = session.model().steps();
  bool stopped = false;
  session.set_callbacks(nullptr, [&](const tenon_step_event& event) {
    const tenon_step& step = *steps[event.step];
    for (size_t i = 0; i < std::min(event.output_count, step.output_count) && !stopped; ++i) {
      if (event.outputs[i] != nullptr) stopped = !visit(step, step.outputs[i], *event.outputs[i]);
    }
    return stopped ? Session::Next::stop : Session::Next::proceed;
  });
  try {
    session.run();
  } catch (const Error&) {
    if (!stopped) throw;
  }
}

/// A value that the model does not name is called NODE%NUMBER, which is another in each schedule.
bool is_from_model(std::string_view name) {
  const size_t mark = name.rfind('%');
  return mark == name.npos || !parse_number<size_t>(name.substr(mark + 1));
}

Values record_baseline(Session& baseline, const Model& subject) {
  Values values;
  for (const tenon_step* step : subject.steps()) {
    for (const char* name : std::span(step->outputs, step->output_count)) {
      if (is_from_model(name)) values[name];
    }
  }
  run_visiting(baseline, [&](const tenon_step&, const char* name, const tenon_tensor& tensor) {
    if (const auto found = values.find(name); found != values.end())
      found->second.emplace_back(tensor);
    return true;
  });
  return values;
}

std::string first_faulty_step(Session& subject, Values baseline, Judge& judge) {
  std::string report;
  run_visiting(subject, [&](const tenon_step& step, const char* name, const tenon_tensor& tensor) {
    std::deque<Array>& waiting = baseline[name];
    const std::string fault = judge.fault(Array(tensor), waiting.empty() ? nullptr : &waiting[0]);
    if (!waiting.empty()) waiting.pop_front();
    if (fault.empty()) return true;
    report = fmt::format(R"(step "{}" ({} on {}, kernel {}): "{}" {})", step.name, step.sources,
                         step.backend, step.kernel, name, fault);
    return false;
  });
  return report;
}

/// An output need not come from a kernel: it may be an input, a constant or an alias.
std::string first_faulty_output(Session& subject, Session& baseline, Judge& judge) {
  const std::vector<Array> actual = read_outputs(subject);
  const std::vector<Array> expected = read_outputs(baseline);
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const std::string fault = judge.fault(actual[i], &expected[i]);
    if (fault.empty()) continue;
    return fmt::format(R"(output "{}" {})", subject.model().outputs()[i].name, fault);
  }
  return "";
}

int diff(const Arguments& arguments) {
  Judge judge(arguments.real("tolerance").value_or(1e-4));
  const std::string& path = arguments.operands()[0];
  // Both ways must draw the same random numbers.
  const std::string seed = arguments.text("seed").value_or("0");
  Session baseline(Model(path, baseline_options(arguments).set("seed", seed)));
  Session subject(Model(path, model_options(arguments).set("seed", seed)));
  const std::vector<Array> inputs = gather_inputs(subject.model(), arguments, Missing::generate);
  bind_inputs(baseline, inputs);
  bind_inputs(subject, inputs);

  std::string report =
      first_faulty_step(subject, record_baseline(baseline, subject.model()), judge);
  if (report.empty()) report = first_faulty_output(subject, baseline, judge);
  if (!report.empty()) {
    fmt::print("{}\n", printable(report));
    return exit_failure;
  }
  fmt::print("no difference in {} values; the largest relative error is {:.3g}\n", judge.compared(),
             judge.worst());
  return exit_success;
}

}  // namespace

Command diff_command() {
  const FlagGroup comparing{
      "Comparing (inputs that are not given are made up)",
      {
          input_flag,
          {"against", "KEY=VALUE",
           "how the baseline's options differ, as backends=cpu, precision=fp32 or simplify=false; "
           "the default is the unsimplified model on `reference` in fp32",
           true},
          {"tolerance", "X", "the relative error that a value may have; the default is 1e-4"},
      }};
  return {"diff",
          "MODEL",
          "Run a model two ways and name the first step that differs or gives NaN",
          {comparing, image_flags(), model_flags()},
          diff};
}

}  // namespace tenon::cli
