// The application's floating-point mode and Tenon's never meet.
#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <thread>

#include "cases.hpp"

namespace tenon::test {
namespace {

struct Mode {
  bool operator==(const Mode&) const = default;

  int rounding = FE_TONEAREST;
  int traps = 0;
  bool flushes = false;
};

#if defined(__x86_64__)
constexpr unsigned flushing_bits = 0x8040;

auto& controls_in(fenv_t& environment) {
  return environment.__mxcsr;
}
#else
constexpr unsigned flushing_bits = 1U << 24;

auto& controls_in(fenv_t& environment) {
  return environment.__fpcr;
}
#endif

Mode current_mode() {
  fenv_t environment;
  fegetenv(&environment);
  return {fegetround(), fegetexcept(), (controls_in(environment) & flushing_bits) != 0};
}

/// Gives what it could set: most ARM processors have no traps.
Mode enter(const Mode& mode) {
  fesetenv(FE_DFL_ENV);
  fenv_t environment;
  fegetenv(&environment);
  if (mode.flushes) controls_in(environment) |= flushing_bits;
  fesetenv(&environment);
  fesetround(mode.rounding);
  feenableexcept(mode.traps);
  return current_mode();
}

const std::array<Mode, 4> application_modes = {
    {{}, {FE_UPWARD}, {FE_TOWARDZERO, 0, true}, {FE_DOWNWARD, FE_ALL_EXCEPT}}};

/// Makes calls in one mode, and counts each time that it finds another.
class Application {
 public:
  explicit Application(const Mode& wanted) : mode_(enter(wanted)) { enter({}); }

  size_t surprises() const { return surprises_; }

  void check_mode() {
    if (current_mode() != mode_) ++surprises_;
  }

  template <class Call>
  void call(const Call& body) {
    enter(mode_);
    body();
    check_mode();
    if (fetestexcept(FE_ALL_EXCEPT) != 0) ++surprises_;
    enter({});
  }

  /// Its threads inherit their mode from the one that starts them.
  Pool lend_threads() {
    return {2, [this](size_t count, tenon_work work, void* data) {
              for (size_t i = 0; i < count; ++i) {
                const std::jthread thread([=, this] {
                  check_mode();
                  work(data, i);
                  check_mode();
                });
              }
            }};
  }

  Results results(const Case& example, const Options& options) {
    std::optional<Session> session;
    call([&] { session.emplace(Model(example.path, options)); });
    Results results;
    for (const Inputs& inputs : example.runs) {
      call([&] {
        bind(*session, inputs);
        session->run();
      });
      append_outputs(results, *session);
    }
    call([&] { session.reset(); });
    return results;
  }

 private:
  Mode mode_;
  std::atomic<size_t> surprises_ = 0;
};

TEST_CASE("results do not depend on the floating-point mode, which is restored") {
  for (const Case& example : all_cases()) {
    CAPTURE(example.name);
    const Results expected = example.results(example.load(2));
    for (const Mode& mode : application_modes) {
      CAPTURE(mode.rounding);
      Application application(mode);
      Options options = example.options(2);
      CHECK((application.results(example, options) == expected));
      CHECK(
          (application.results(example, options.set_pool(application.lend_threads())) == expected));
      CHECK(application.surprises() == 0);
    }
  }
}

TEST_CASE("callbacks and failures find the application's floating-point mode") {
  const Case example("tiny");
  for (const Mode& mode : application_modes) {
    CAPTURE(mode.rounding);
    Application application(mode);
    size_t notices = 0;
    size_t reports = 0;
    Options options = example.options(2);
    options.set("tune", "fast");
    options.set_log([&](tenon_log_level, std::string_view) {
      ++notices;
      application.check_mode();
    });
    options.set_progress([&](size_t, size_t) {
      ++reports;
      application.check_mode();
    });
    tenon_status stopped = TENON_OK;
    tenon_status missing = TENON_OK;
    application.call([&] {
      Session session(Model(example.path, options));
      bind(session, example.runs[0]);
      session.set_callbacks(nullptr, [&](const tenon_step_event&) {
        application.check_mode();
        return Session::Next::stop;
      });
      stopped = tenon_session_run(session.get());
      tenon_model* model = nullptr;
      missing = tenon_model_load("no such file", nullptr, &model);
    });
    CHECK(stopped == TENON_ERROR_CANCELLED);
    CHECK(missing == TENON_ERROR_FILE);
    CHECK(std::min(notices, reports) > 0);
    CHECK(application.surprises() == 0);
  }
}

}  // namespace
}  // namespace tenon::test
