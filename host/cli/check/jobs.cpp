// What each child process does with the plugin.
#include "cli/check/jobs.hpp"

#include <nlohmann/json.hpp>

#include <set>

#include "cli/check/case_series.hpp"
#include "cli/check/device_copies.hpp"
#include "cli/check/speed.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

/// Loads the library, and no other, under the layer.
Plugins open_plugin(const CheckSettings& settings) {
  start_watching(settings.library);
  Options options = settings.user_options();
  return Plugins(options.set("plugin", settings.library).set("discover", "false"));
}

Regime kernel_regime(const CheckSettings& settings, size_t kernel) {
  open_plugin(settings);
  const WatchedCreator& creator = watch().creators.at(kernel);
  return {creator.backend, &creator};
}

Regime backend_regime(const CheckSettings& settings, size_t backend) {
  open_plugin(settings);
  return {&watch().backends.at(backend)};
}

/// The library lists creators by op and priority; of those that are alike so far, in their order.
std::string format_of(const WatchedCreator& creator, const tenon_backend_info& backend) {
  const auto is_alike = [&](std::string_view name, std::string_view op, int32_t priority) {
    return name == creator.name && op == creator.op && priority == creator.abi.priority;
  };
  size_t earlier = 0;
  for (const WatchedCreator& other : watch().creators) {
    if (&other == &creator) break;
    earlier +=
        other.backend == creator.backend && is_alike(other.name, other.op, other.abi.priority);
  }
  for (const tenon_kernel_info* kernel : std::span(backend.kernels, backend.kernel_count)) {
    if (is_alike(kernel->name, kernel->op, kernel->priority) && earlier-- == 0)
      return kernel->format;
  }
  return "";
}

const tenon_backend_info* find_started(const Plugins& plugins, const std::string& name) {
  for (const tenon_backend_info* backend : plugins.backends()) {
    if (backend->name == name) return backend;
  }
  return nullptr;
}

Json describe_backend(const WatchedBackend& backend, const Plugins& plugins) {
  Json json = {{"name", backend.name}, {"has_device", backend.has_device()}};
  if (const tenon_backend_info* started = find_started(plugins, backend.name)) {
    json["device"] = started->device;
    return json;
  }
  json["failure"] = "it cannot start";
  for (const tenon_skipped_plugin* skipped : plugins.skipped()) {
    const std::string_view reason = skipped->reason;
    if (reason.find('"' + backend.name + '"') != reason.npos) json["failure"] = reason;
  }
  return json;
}

/// Runs cases, and tells what those that passed have covered.
class Examiner {
 public:
  Examiner(const Regime& subject, const CheckSettings& settings, const Tell& tell)
      : trial_(subject, settings, [&](const std::string& stage) { tell({{"stage", stage}}); }),
        tell_(&tell) {}

  /// Returns whether the case reached a kernel.
  bool examine(TestCase& test, const Trial::Complete& complete = {}) {
    if (!trial_.run(test, complete)) return false;
    for (size_t i = 0; const WatchedCreator& creator : watch().creators) {
      if (creator.tally->has_run) reached_.insert(i);
      if (creator.tally->has_run_epilogue) covered_.insert("epilogues");
      if (creator.tally->has_run_strided) covered_.insert("strides");
      if (creator.tally->has_run_in_place) covered_.insert("in place");
      ++i;
    }
    for (const DataSet& data : test.data_sets) {
      has_compared_ = has_compared_ || data.expect == DataSet::Expect::outputs;
      if (data.expect == DataSet::Expect::refusal) covered_.insert("bad indices");
    }
    (*tell_)({{"cases", ++cases_},
              {"error", trial_.worst_error()},
              {"covered", covered_},
              {"candidates", trial_.candidate_count()},
              {"reached", reached_}});
    return true;
  }

  size_t cases() const { return cases_; }
  bool has_compared() const { return has_compared_; }

 private:
  Trial trial_;
  const Tell* tell_;
  size_t cases_ = 0;
  bool has_compared_ = false;
  std::set<std::string> covered_;
  std::set<size_t> reached_;
};

/// One case of a real model's size, and then odd ones until enough have reached the kernel.
void examine_series(const CaseSeries& series, Examiner& examiner, const Tell& tell) {
  const auto reaches = [&](size_t number) {
    tell({{"case", number}, {"stage", "while the case was made"}});
    std::optional<TestCase> test = series.draw(number);
    return test && examiner.examine(*test, [&](TestCase& drawn) { return series.complete(drawn); });
  };
  size_t reached = 0;
  for (size_t i = 0; i < series.most_tries() && reached < series.wanted(); ++i) {
    reached += reaches(CaseSeries::first_odd_case + i) ? 1 : 0;
  }
  for (size_t number = 0; number < CaseSeries::first_odd_case; ++number) {
    if (reaches(number)) return tell({{"typical", number}});
  }
}

TestCase read_case_for(const WatchedBackend& backend, const fs::path& folder) {
  TestCase test = read_case(folder);
  const double declared = tolerance_of(backend.abi.precision);
  test.tolerance.relative = std::max(test.tolerance.relative, declared);
  test.tolerance.of_rms = std::max(test.tolerance.of_rms, declared);
  return test;
}

std::string doubt_about(const WatchedCreator& creator, const Examiner& examiner) {
  if (examiner.cases() != 0) return "no output of its op is known: give cases with --cases";
  const std::string declined =
      creator.refusal.empty() ? "" : "; it last declined: " + creator.refusal;
  return "no case reached it: give some with --cases" + declined;
}

void tell_speed(const Regime& subject, const TestCase& test, const CheckSettings& settings,
                const Tell& tell) {
  tell({{"stage", "while it was timed"}});
  const DataSet& data = test.data_sets[0];
  try {
    const auto [seconds, cpu_seconds] = measure_speed(subject, test, settings);
    tell({{"us", seconds * 1e6}, {"timed", data.inputs.empty() ? "" : data.inputs[0].type_text()}});
    if (cpu_seconds) tell({{"cpu_us", *cpu_seconds * 1e6}});
  } catch (const Error&) {
    if (data.expect == DataSet::Expect::outputs) throw;
  }
}

}  // namespace

Job survey_job(const CheckSettings& settings) {
  return [&settings](const Tell& tell) {
    const Plugins plugins = open_plugin(settings);
    Json backends = Json::array();
    for (const WatchedBackend& backend : watch().backends) {
      backends.push_back(describe_backend(backend, plugins));
    }
    Json kernels = Json::array();
    for (const WatchedCreator& creator : watch().creators) {
      const tenon_backend_info* started = find_started(plugins, creator.backend->name);
      kernels.push_back({{"backend", creator.backend->name},
                         {"op", creator.op},
                         {"dtype", tenon_dtype_name(creator.abi.dtype)},
                         {"format", started != nullptr ? format_of(creator, *started) : ""},
                         {"kernel", creator.name}});
    }
    tell({{"backends", backends}, {"kernels", kernels}});
  };
}

Job device_job(const CheckSettings& settings, size_t backend) {
  return [&settings, backend](const Tell& tell) {
    tell({{"cases", check_device_copies(*backend_regime(settings, backend).backend, settings)}});
  };
}

Job kernel_job(const CheckSettings& settings, size_t kernel) {
  return [&settings, kernel](const Tell& tell) {
    const Regime subject = kernel_regime(settings, kernel);
    Examiner examiner(subject, settings, tell);
    if (settings.replay) {
      TestCase test = read_case_for(*subject.backend, *settings.replay);
      examiner.examine(test);
    } else {
      examine_series(CaseSeries(*subject.pinned, settings), examiner, tell);
    }
    if (!examiner.has_compared()) tell({{"doubt", doubt_about(*subject.pinned, examiner)}});
  };
}

Job folder_job(const CheckSettings& settings, size_t backend, const fs::path& folder) {
  return [&settings, backend, folder](const Tell& tell) {
    const Regime subject = backend_regime(settings, backend);
    Examiner examiner(subject, settings, tell);
    TestCase test = read_case_for(*subject.backend, folder);
    if (!examiner.examine(test)) return tell({{"doubt", "none of the backend's kernels ran"}});
    if (!examiner.has_compared()) tell({{"doubt", "it expects no outputs"}});
  };
}

Job kernel_speed_job(const CheckSettings& settings, size_t kernel, size_t number) {
  return [&settings, kernel, number](const Tell& tell) {
    const Regime subject = kernel_regime(settings, kernel);
    tell_speed(subject, CaseSeries(*subject.pinned, settings).draw(number).value(), settings, tell);
  };
}

Job folder_speed_job(const CheckSettings& settings, size_t backend, const fs::path& folder) {
  return [&settings, backend, folder](const Tell& tell) {
    tell_speed(backend_regime(settings, backend), read_case(folder), settings, tell);
  };
}

Job saving_job(const CheckSettings& settings, size_t kernel, size_t number,
               const fs::path& folder) {
  return [&settings, kernel, number, folder](const Tell& tell) {
    const CaseSeries series(*kernel_regime(settings, kernel).pinned, settings);
    TestCase test = series.draw(number).value();
    // It is written twice, in case it was `reference` that crashed.
    write_case(test, folder);
    tell({{"saved", folder.string()}});
    if (series.complete(test)) write_case(test, folder);
  };
}

}  // namespace tenon::cli
