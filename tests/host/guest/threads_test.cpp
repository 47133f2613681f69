// Many threads at once get the results of one. scripts/threads runs these under ThreadSanitizer.
#include <doctest/doctest.h>
#include <tenon/plugin.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <future>
#include <latch>
#include <thread>

#include "cases.hpp"

namespace tenon::test {
namespace {

constexpr size_t session_count = 8;
constexpr size_t pool_size = 3;

/// What `work(i)` gives on each of eight threads that start together.
template <class Work>
std::vector<Results> at_once(const Work& work) {
  std::latch start(session_count);
  std::vector<std::future<Results>> threads;
  for (size_t i = 0; i < session_count; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i] {
      start.arrive_and_wait();
      return work(i);
    }));
  }
  std::vector<Results> results;
  for (std::future<Results>& thread : threads) results.push_back(thread.get());
  return results;
}

bool are_all(const std::vector<Results>& results, const Results& expected) {
  return std::ranges::count(results, expected) == session_count;
}

void on_new_threads(size_t count, tenon_work work, void* data) {
  std::vector<std::jthread> threads;
  for (size_t i = 1; i < count; ++i) threads.emplace_back(work, data, i);
  work(data, 0);
}

/// Each third thread traces, and each third takes its outputs and lets another thread destroy them.
Results run_in_its_own_way(const Case& example, const Model& model, size_t thread) {
  Session session(model);
  if (model.steps().empty()) return {};
  if (thread % 3 == 0) return example.results(session);
  if (thread % 3 == 1) {
    session.start_trace();
    const Results results = example.results(session);
    return session.stop_trace().find("\"kernel\"") != std::string::npos ? results : Results();
  }
  Results results;
  std::jthread destroyer;
  for (const Inputs& inputs : example.runs) {
    bind(session, inputs);
    session.run();
    append_outputs(results, session);
    destroyer = std::jthread([taken = session.take_output(0)] {});
  }
  return results;
}

void check_sessions(const std::function<Options(const Case&)>& options_for, size_t threads) {
  for (const Case& example : all_cases()) {
    CAPTURE(example.name);
    const Results serial = example.results(example.load(threads));
    const Model model(example.path, options_for(example));
    CHECK(
        are_all(at_once([&](size_t i) { return run_in_its_own_way(example, model, i); }), serial));
  }
}

/// Tuning may choose kernels that round differently.
bool are_near(const Results& actual, const Results& expected) {
  return std::ranges::equal(actual, expected, [](uint64_t a, uint64_t b) {
    return std::abs(std::bit_cast<double>(a) - std::bit_cast<double>(b)) < 1e-4;
  });
}

/// Keeps the count of its elements in the store, as a device keeps a program for each shape.
struct StoredNeg {
  size_t resize(sdk::ResizeContext& context) const {
    const sdk::Store store(context);
    const auto count = static_cast<size_t>(context.input(0).count());
    const std::string key = std::to_string(count);
    if (store.find(key).empty()) store.put(key, std::vector<std::byte>(count));
    return store.find(key).size();
  }

  void run(sdk::RunContext& context, size_t count) const {
    for (size_t i = 0; i < count; ++i) context.output<float>(0)[i] = -context.input<float>(0)[i];
  }
};

tenon_status storing_plugin(const tenon_host* host, tenon_error* error) {
  return sdk::guard(error, [&] {
    sdk::Plugin(*host, "storing", "1").add_kernel<StoredNeg>("Neg", TENON_FLOAT32);
  });
}

/// Runs again for as long as it is cancelled, and counts that.
Results persist(const Case& example, Session& session, std::atomic<size_t>& cancelled) {
  Results results;
  for (const Inputs& inputs : example.runs) {
    bind(session, inputs);
    tenon_status status = TENON_OK;
    while ((status = tenon_session_run(session.get())) == TENON_ERROR_CANCELLED) ++cancelled;
    check(status);
    append_outputs(results, session);
  }
  return results;
}

TEST_SUITE_BEGIN("threads");

// This comes first, so that the threads also race to load the plugins.
TEST_CASE("threads load at once") {
  const std::vector<Case> cases = all_cases();
  const std::vector<Results> results = at_once([&](size_t i) {
    const Case& example = cases[i % cases.size()];
    return example.results(example.load(2));
  });
  for (size_t i = 0; i < session_count; ++i) {
    const Case& example = cases[i % cases.size()];
    CAPTURE(example.name);
    CHECK((results[i] == example.results(example.load(2))));
  }
}

TEST_CASE("sessions share a model that has no pool") {
  check_sessions([](const Case& example) { return example.options(1); }, 1);
}

TEST_CASE("sessions share a model and its pool") {
  check_sessions([](const Case& example) { return example.options(pool_size); }, pool_size);
}

TEST_CASE("sessions share the application's threads") {
  std::atomic<size_t> jobs = 0;
  const Pool lent(pool_size, [&](size_t count, tenon_work work, void* data) {
    jobs.fetch_add(1, std::memory_order_relaxed);
    on_new_threads(count, work, data);
  });
  check_sessions([&](const Case& example) { return std::move(example.options(0).set_pool(lent)); },
                 pool_size);
  CHECK(jobs > 0);
}

TEST_CASE("models share a pool while others are loaded and destroyed") {
  const Case example("convolutions");
  const Results serial = example.results(example.load(pool_size));
  Options options = example.options(0);
  options.set_pool(Pool(pool_size));
  CHECK(are_all(at_once([&](size_t) { return example.results(Model(example.path, options)); }),
                serial));
}

TEST_CASE("threads tune into one cache folder") {
  const Case example("tiny");
  const Results serial = example.results(example.load(1));
  const std::string cache = example.path + ".tuned";
  Options options = example.options(1);
  options.set("tune", "fast").set("cache-dir", cache);
  const auto load_and_run = [&](size_t) { return example.results(Model(example.path, options)); };
  for (const Results& results : at_once(load_and_run)) CHECK(are_near(results, serial));
  options.set_progress([](size_t, size_t) { FAIL_CHECK("it was tuned again"); });
  CHECK(are_near(load_and_run(0), serial));
  CHECK(std::filesystem::remove_all(cache) > 1);
}

TEST_CASE("sessions share the store and its disk cache") {
  const Case example("lengths");
  const Results serial = example.results(example.load(1));
  const std::string cache = example.path + ".stored";
  Options options = example.options(1);
  options.add_plugin(storing_plugin).set("backends", "storing").set("cache-dir", cache);
  for (int round = 0; round < 2; ++round) {
    const Model model(example.path, options);
    CHECK(are_all(at_once([&](size_t) { return example.results(model); }), serial));
  }
  CHECK(std::filesystem::remove_all(cache) > 1);
}

TEST_CASE("another thread cancels runs, which are then run again") {
  for (const Case& example : all_cases()) {
    CAPTURE(example.name);
    const Model model = example.load(2);
    std::vector<Session> sessions;
    for (size_t i = 0; i < session_count; ++i) sessions.emplace_back(model).cancel();
    const std::jthread canceller([&](const std::stop_token& done) {
      // Ever more slowly, so that the slowest build gets through.
      for (std::chrono::microseconds pause(20); !done.stop_requested(); pause += pause / 2) {
        for (Session& session : sessions) session.cancel();
        std::this_thread::sleep_for(pause);
      }
    });
    std::atomic<size_t> cancelled = 0;
    const auto run = [&](size_t i) { return persist(example, sessions[i], cancelled); };
    CHECK(are_all(at_once(run), example.results(model)));
    CHECK(cancelled >= session_count);
  }
}

TEST_SUITE_END();

TEST_CASE("a run that is stopped after any step can be run again") {
  for (const Case& example : all_cases()) {
    CAPTURE(example.name);
    const Model model = example.load(1);
    Session session(model);
    size_t steps = 0;
    size_t allowed = 0;  // one more in each attempt at a run
    session.set_callbacks(nullptr, [&](const tenon_step_event&) {
      if (steps++ < allowed) return Session::Next::proceed;
      allowed = std::exchange(steps, 0);
      return Session::Next::stop;
    });
    Results results;
    for (const Inputs& inputs : example.runs) {
      steps = allowed = 0;
      bind(session, inputs);
      while (tenon_session_run(session.get()) == TENON_ERROR_CANCELLED) continue;
      CHECK(allowed > 0);
      append_outputs(results, session);
    }
    CHECK((results == example.results(model)));
  }
}

}  // namespace
}  // namespace tenon::test
