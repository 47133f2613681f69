// What the library does to the process around it. Each case is meant for a process of its own.
#include <doctest/doctest.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <clocale>
#include <csignal>
#include <ctime>
#include <latch>
#include <locale>
#include <thread>

#include "cases.hpp"

namespace tenon::test {
namespace {

using namespace std::chrono_literals;

ptrdiff_t count_entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// Whether `check` holds in a forked child, which may not hang.
template <class Check>
bool holds_in_child(const Check& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit([&]() noexcept { return check(); }() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_CASE("a forked child runs and destroys a session, with workers of its own") {
  const Case example("convolutions");
  std::optional<Session> session(example.load(3));
  const Results expected = example.results(*session);
  CHECK(holds_in_child([&] {
    const ptrdiff_t threads = count_entries("/proc/self/task");
    const bool is_right = example.results(*session) == expected;
    const bool has_workers = count_entries("/proc/self/task") == threads + 2;
    const bool forks_again = holds_in_child([&] { return example.results(*session) == expected; });
    session.reset();
    return is_right && has_workers && forks_again;
  }));
  CHECK(holds_in_child([&] {
    session.reset();
    return true;
  }));
  CHECK((example.results(*session) == expected));
}

TEST_CASE("a child is forked while other threads plan, run and load") {
  const Case lengths("lengths");
  const Case tiny("tiny");
  const Model model = lengths.load(3);
  const Results expected = lengths.results(model);
  const Results expected_tiny = tiny.results(tiny.load(2));
  const auto run = [&](const std::stop_token& done) {
    while (!done.stop_requested()) lengths.results(model);
  };
  const std::jthread first(run);
  const std::jthread second(run);
  const std::jthread loader([&](const std::stop_token& done) {
    while (!done.stop_requested()) tiny.load(2).steps();
  });
  for (int i = 0; i < 12; ++i) {
    REQUIRE(holds_in_child([&] {
      return tiny.results(tiny.load(2)) == expected_tiny && lengths.results(model) == expected;
    }));
  }
}

TEST_CASE("a child is forked while another thread is in a callback") {
  const Case example("tiny");
  const std::string cache = example.path + ".damaged";
  Options options = example.options(1);
  options.set("tune", "fast").set("cache-dir", cache);
  const Model model(example.path, options);
  const Results expected = example.results(model);
  for (const auto& file : std::filesystem::directory_iterator(cache)) {
    std::ofstream(file.path()) << "this is no cache";
  }
  // The store finds that out under its lock, and a fork waits for locks.
  std::latch noticed(1);
  std::latch forked(1);
  options.set_log([&](tenon_log_level level, std::string_view) {
    if (level != TENON_LOG_WARNING || noticed.try_wait()) return;
    noticed.count_down();
    forked.wait();
  });
  std::jthread loader([&] { const Model other(example.path, options); });
  noticed.wait();
  CHECK(holds_in_child([&] { return example.results(model) == expected; }));
  forked.count_down();
  loader.join();
  std::filesystem::remove_all(cache);
}

TEST_CASE("the default count of threads follows the affinity") {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(Case("tiny").load(0).thread_count() == 1);
}

TEST_CASE("an idle process uses no CPU") {
  const Case example("convolutions");
  Session session(example.load(3));
  example.results(session);
  const auto milliseconds_of_cpu_in_a_nap = [] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(200ms);
    return 1e3 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  };
  CHECK(milliseconds_of_cpu_in_a_nap() < 10);
  CHECK(milliseconds_of_cpu_in_a_nap() < 2);
}

TEST_CASE("a signal waits for a thread of the application's") {
  const Model model = Case("tiny").load(3);
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGTERM);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &awaited, &before);
  CHECK(sigismember(&before, SIGTERM) == 0);
  kill(getpid(), SIGTERM);  // it would end the process if a worker took it
  int received = 0;
  sigwait(&awaited, &received);
  CHECK(received == SIGTERM);
}

TEST_CASE("a thread with a small stack loads and runs") {
  const auto run_all = [](void* results) -> void* {
    for (const Case& example : all_cases()) {
      static_cast<std::vector<Results>*>(results)->push_back(example.results(example.load(2)));
    }
    return nullptr;
  };
  std::vector<Results> results;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, size_t{128} << 10) == 0);  // musl's default
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, run_all, &results) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  std::vector<Results> expected;
  run_all(&expected);
  CHECK((results == expected));
}

TEST_CASE("a locale with a decimal comma changes nothing") {
  const std::vector<Case> cases = all_cases();
  std::vector<Results> expected;
  for (const Case& example : cases) expected.push_back(example.results(example.load(2)));
  std::locale::global(std::locale("comma"));
  REQUIRE(std::to_string(0.5) == "0,500000");
  for (size_t i = 0; i < cases.size(); ++i) {
    Session session(cases[i].load(2));
    session.start_trace();
    CHECK((cases[i].results(session) == expected[i]));
    std::ofstream(cases[i].path + ".json") << session.stop_trace();  // for pytest to parse
  }
}

/// Handlers run in reverse order, so this one follows any that the library has registered.
TEST_CASE("the process exits while another thread loads and runs") {
  static std::atomic<size_t> rounds = 0;
  static constexpr auto await_rounds = [] {
    for (const size_t start = rounds; rounds < start + 2;) std::this_thread::sleep_for(1ms);
  };
  std::atexit([] {
    await_rounds();
    tenon_model* model = nullptr;
    tenon_model_load("no such file at exit", nullptr, &model);
    if (!std::string_view(tenon_last_error()).starts_with("no such file at exit")) _exit(1);
  });
  CHECK_THROWS(Model("no such file"));
  std::thread([cases = all_cases()] {
    std::map<std::string, Results> first;
    for (;; ++rounds) {
      for (const Case& example : cases) {
        const Results results = example.results(example.load(2));
        if (first.emplace(example.name, results).first->second != results) _exit(1);
      }
    }
  }).detach();
  while (rounds == 0) std::this_thread::sleep_for(1ms);
}

struct Footprint {
  Footprint() {
    std::ifstream maps("/proc/self/maps");
    mappings = std::count(std::istreambuf_iterator(maps), {}, '\n');
    std::ifstream("/proc/self/statm") >> resident >> resident;
    resident *= sysconf(_SC_PAGESIZE);
  }

  ptrdiff_t heap = static_cast<ptrdiff_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
  ptrdiff_t descriptors = count_entries("/proc/self/fd");
  ptrdiff_t threads = count_entries("/proc/self/task");
  ptrdiff_t mappings = 0;
  ptrdiff_t resident = 0;
};

/// The least block is 32 bytes, so one that each repeat leaked would pass the heap's allowance.
void check_flat(size_t repeats, const std::function<void(size_t)>& repeat) {
  const size_t warming = repeats / 10;
  for (size_t i = 0; i < warming; ++i) repeat(i);
  std::this_thread::sleep_for(20ms);  // a joined thread stays listed for a moment
  const Footprint before;
  for (size_t i = 0; i < repeats; ++i) repeat(warming + i);
  std::this_thread::sleep_for(20ms);
  const Footprint after;
  CHECK(after.heap - before.heap < 24 << 10);
  CHECK(after.resident - before.resident < 1 << 20);
  CHECK(after.mappings - before.mappings < 4);
  CHECK(after.descriptors == before.descriptors);
  CHECK(after.threads == before.threads);
}

TEST_CASE("memory is flat over 100,000 runs") {
  const Case example("lengths");
  Session session(example.load(2));
  check_flat(100'000, [&](size_t i) {
    // Every shape comes round again after it has left the cache of plans.
    const bool is_other = i % 50 == 0;
    bind(session, example.runs[is_other ? i / 50 % example.runs.size() : 0]);
    if (i % 100 == 1) session.cancel();
    if (tenon_session_run(session.get()) == TENON_OK && i % 2 == 0) session.take_output(0);
  });
  session.run();
}

TEST_CASE("memory is flat over 1,000 loads") {
  const std::vector<Case> cases = {Case("tiny"), Case("prepared"), Case("tflite"), Case("control")};
  check_flat(1000,
             [&](size_t i) { cases[i % cases.size()].results(cases[i % cases.size()].load(2)); });
}

}  // namespace
}  // namespace tenon::test
