// `tenon bench`: times a model's loading and its runs, whole or step by step.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "cli/commands/commands.hpp"
#include "cli/data/files.hpp"
#include "cli/failure.hpp"
#include "cli/image_input.hpp"
#include "cli/inputs.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"

namespace tenon::cli {
namespace {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Interpolates between neighbours; `samples` must not be empty.
double quantile(std::vector<double> samples, double share) {
  std::sort(samples.begin(), samples.end());
  const double position = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<size_t>(position);
  const double step = samples[std::min(below + 1, samples.size() - 1)] - samples[below];
  return samples[below] + step * (position - static_cast<double>(below));
}

/// In MiB. getrusage would not do: its figure starts from that of the parent process.
double peak_resident_size() {
  constexpr std::string_view key = "VmHWM:";
  const std::string status = read_file("/proc/self/status");
  const size_t found = status.find(key);
  return found == status.npos ? 0 : std::strtod(&status[found + key.size()], nullptr) / 1024;
}

/// The inputs stay the same, so they would not fit such a cache in a second run.
bool has_growing_cache(const Model& model) {
  const auto is_cache = [](const tenon_step* step) {
    return step->algorithm == std::string_view("cache");
  };
  const auto has_open_length = [](const tenon_port& state) {
    const int64_t* end = state.dims + std::max(state.rank, 0);
    return state.rank > 1 && std::find(state.dims + 1, end, TENON_UNKNOWN) != end;
  };
  return std::ranges::any_of(model.states(), has_open_length) &&
         std::ranges::any_of(model.steps(), is_cache);
}

double time_run(Session& session) {
  const Stopwatch stopwatch;
  session.run();
  const double milliseconds = stopwatch.milliseconds();
  if (has_growing_cache(session.model())) session.reset_state();
  return milliseconds;
}

/// `count` runs, or else ten or more that fill a second.
std::vector<double> time_runs(Session& session, std::optional<int64_t> count) {
  std::vector<double> times;
  const Stopwatch total;
  while (std::ssize(times) < count.value_or(10) || (!count && total.milliseconds() < 1000)) {
    times.push_back(time_run(session));
  }
  return times;
}

struct StepProfile {
  const tenon_step* step = nullptr;
  std::vector<double> times;  // one for each run, summed over the trips of a loop
  double flops = 0;           // in a run
  double median_ms = 0;
  double share = 0;

  double gflops() const { return median_ms > 0 ? flops / median_ms / 1e6 : 0; }
};

/// The steps that ran. These runs are apart from the timed ones, since callbacks cost time.
std::vector<StepProfile> profile_steps(Session& session, size_t runs) {
  std::vector<StepProfile> profile(session.model().steps().size());
  const auto steps = session.model().steps();
  size_t run = 0;
  session.set_callbacks(nullptr, [&](const tenon_step_event& event) {
    StepProfile& entry = profile.at(event.step);
    entry.step = steps[event.step];
    entry.times.resize(runs);
    entry.times[run] += event.seconds * 1e3;
    entry.flops += event.flops / static_cast<double>(runs);
    return Session::Next::proceed;
  });
  for (; run < runs; ++run) time_run(session);
  session.set_callbacks(nullptr, nullptr);

  std::erase_if(profile, [](const StepProfile& entry) { return entry.step == nullptr; });
  double total_ms = 0;
  for (StepProfile& entry : profile) {
    entry.median_ms = quantile(entry.times, 0.5);
    total_ms += entry.median_ms;
  }
  for (StepProfile& entry : profile) entry.share = total_ms > 0 ? entry.median_ms / total_ms : 0;
  return profile;
}

Json profile_json(const std::vector<StepProfile>& profile) {
  Json rows = Json::array();
  for (const StepProfile& entry : profile) {
    Json& row = rows.emplace_back();
    row["name"] = entry.step->name;
    row["op"] = entry.step->op;
    row["sources"] = entry.step->sources;
    row["backend"] = entry.step->backend;
    row["algorithm"] = entry.step->algorithm;
    row["shape"] = entry.step->shape;
    row["ms"] = entry.median_ms;
    row["share"] = entry.share;
    row["gflops"] = entry.gflops();
  }
  return rows;
}

void print_profile(const std::vector<StepProfile>& profile) {
  Table table({">ms", ">share", ">GFLOP/s", "op", "backend", "algorithm", "shape", "name"});
  for (const StepProfile& entry : profile) {
    const tenon_step& step = *entry.step;
    table.add_row({fmt::format("{:.4f}", entry.median_ms),
                   fmt::format("{:.1f}%", entry.share * 100),
                   entry.flops > 0 ? fmt::format("{:.1f}", entry.gflops()) : "", step.op,
                   step.backend, step.algorithm, step.shape, step.name});
  }
  table.print();
  fmt::print("\n");
}

void print_figures(const Json& figures) {
  for (const auto& [key, value] : figures.items()) {
    const int decimals = value.is_number_float() ? 3 : 0;
    fmt::print("{:<13}{:>11.{}f}\n", key, value.get<double>(), decimals);
  }
}

int bench(const Arguments& arguments) {
  const std::optional<int64_t> runs = arguments.integer("runs", 1);
  const int64_t warmup = arguments.integer("warmup", 0).value_or(2);
  const Stopwatch loading;
  Session session(Model(arguments.operands()[0], model_options(arguments)));
  const double load_ms = loading.milliseconds();
  const std::vector<Array> inputs = gather_inputs(session.model(), arguments, Missing::generate);
  bind_inputs(session, inputs);
  const double first_run_ms = time_run(session);
  time_runs(session, warmup);
  const std::vector<double> times = time_runs(session, runs);

  Json figures;
  figures["median_ms"] = quantile(times, 0.5);
  figures["p99_ms"] = quantile(times, 0.99);
  figures["min_ms"] = quantile(times, 0);
  figures["load_ms"] = load_ms;
  figures["first_run_ms"] = first_run_ms;
  figures["peak_rss_mb"] = peak_resident_size();
  figures["runs"] = times.size();
  figures["threads"] = session.model().thread_count();
  if (const auto file = arguments.text("trace")) {
    constexpr int64_t most_traced_runs = 10;
    session.start_trace();
    time_runs(session, std::min(std::ssize(times), most_traced_runs));
    write_file(*file, {session.stop_trace()});
  }
  if (arguments.has("profile")) {
    constexpr size_t most_profiled_runs = 1000;
    const auto profile = profile_steps(session, std::min(times.size(), most_profiled_runs));
    if (arguments.has("json")) {
      figures["profile"] = profile_json(profile);
    } else {
      print_profile(profile);
    }
  }
  if (arguments.has("json")) {
    print_json(figures);
  } else {
    print_figures(figures);
  }
  return exit_success;
}

}  // namespace

Command bench_command() {
  const FlagGroup timing{"Timing (inputs that are not given are made up)",
                         {
                             input_flag,
                             {"runs", "N", "the default is ten or more that fill a second"},
                             {"warmup", "N", "untimed runs after the first; the default is 2"},
                             {"profile", nullptr, "give each step's time, share and GFLOP/s"},
                             {"trace", "FILE", "save up to ten more runs in Chrome trace format"},
                             {"json", nullptr, "print JSON"},
                         }};
  return {"bench", "MODEL", "Time a model", {timing, image_flags(), model_flags()}, bench};
}

}  // namespace tenon::cli
