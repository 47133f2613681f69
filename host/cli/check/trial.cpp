// The passes of a trial: guarded, flush, in place, strided, by candidate, and concurrent.
#include "cli/check/trial.hpp"

#include <future>
#include <latch>

namespace tenon::cli {
namespace {

/// Odd, so that work does not divide evenly.
constexpr size_t trial_threads = 3;

template <class Test>
bool any_tally(Test test) {
  return std::ranges::any_of(watch().creators,
                             [&](const WatchedCreator& creator) { return test(*creator.tally); });
}

bool is_any_prepared() {
  return any_tally([](const Tally& tally) { return tally.is_prepared; });
}

bool is_offered(uint32_t flag) {
  return any_tally([&](const Tally& tally) { return (tally.offered_flags & flag) != 0; });
}

}  // namespace

Model load_under(const Regime& regime, const TestCase& test, Options options) {
  struct Lift {
    ~Lift() { watch().regime = {}; }
  } const lift;
  watch().regime = regime;
  return test.load(std::move(options));
}

std::string backends_for(const Regime& regime) {
  std::string names = regime.backend->name;
  for (const WatchedBackend& other : watch().backends) {
    const bool is_cpu = other.abi.kind == TENON_BACKEND_CPU;
    if (regime.pinned == nullptr && is_cpu && &other != regime.backend) names += "," + other.name;
  }
  return names;
}

Trial::Trial(const Regime& subject, const CheckSettings& settings, Announce announce)
    : guarded_(subject), settings_(&settings), announce_(std::move(announce)) {
  guarded_.is_guarded = true;
  guarded_.listing = settings.candidates;
}

Model Trial::load(const Regime& regime, const TestCase& test, const std::string& how) const {
  announce_("while loading" + how);
  return load_under(regime, test, settings_->options(backends_for(regime), trial_threads));
}

bool Trial::run(TestCase& test, const Complete& complete) {
  for (WatchedCreator& creator : watch().creators) creator.tally.emplace();
  const auto is_valid = [&] {
    announce_("while `reference` ran the case");
    return !complete || complete(test);
  };
  std::optional<Model> model;
  try {
    model = load(guarded_, test, "");
  } catch (const Error&) {
    // A guess at the operands of a plugin's own op may well be wrong.
    if (test.data_sets[0].expect == DataSet::Expect::anything || !is_valid()) return false;
    announce_("while loading");
    throw;
  }
  if (!is_any_prepared() || !is_valid()) return false;
  run_in_turn(*model, test, Placement::margins, "");
  if (!any_tally([](const Tally& tally) { return tally.has_run.load(); })) return false;
  if (!guarded_.backend->has_device()) {
    run_in_turn(*model, test, Placement::flush, ", with no memory after the end of each buffer");
  }
  if (is_offered(TENON_INPUT_IN_PLACE))
    run_in_turn(*model, test, Placement::in_place, ", in place");
  announce_("while releasing its kernels");
  model.reset();
  if (is_offered(TENON_INPUT_STRIDED)) run_strided(test);
  run_candidates(test);
  run_concurrently(test);
  return true;
}

/// From the second pass on, each data set meets a state that was made before other shapes ran.
void Trial::run_in_turn(const Model& model, TestCase& test, Placement placement,
                        const std::string& how) {
  Session session(model);
  // With a callback the host records nothing for replay, so the layer may copy and wait in `run`.
  session.set_callbacks(nullptr, [](const tenon_step_event&) { return Session::Next::proceed; });
  watch().placement = placement;
  for (DataSet& data : test.data_sets) {
    announce_("in " + data.name + how);
    worst_error_ = std::max(worst_error_, check_data_set(session, data, test.tolerance));
    if (data.accepted.empty()) data.accepted = read_outputs(session);
  }
}

void Trial::run_strided(TestCase& test) {
  Regime regime = guarded_;
  regime.is_strided = true;
  const std::string how = ", with strided inputs";
  run_in_turn(load(regime, test, how), test, Placement::margins, how);
}

/// Each candidate gets the first few cases that list it.
void Trial::run_candidates(TestCase& test) {
  std::vector<std::string> names;
  for (const WatchedCreator& creator : watch().creators) {
    names.insert(names.end(), creator.tally->candidates.begin(), creator.tally->candidates.end());
  }
  for (const std::string& name : names) {
    if (candidate_uses_.contains(name) && candidate_uses_[name] > settings_->count / 8) continue;
    Regime regime = guarded_;
    regime.candidate = name;
    const std::string how = fmt::format(R"(, as the candidate "{}")", name);
    // As in tuning, a candidate may find only now that the device cannot run it.
    try {
      for (WatchedCreator& creator : watch().creators) creator.tally->is_prepared = false;
      const Model model = load(regime, test, how);
      if (!is_any_prepared()) continue;
      run_in_turn(model, test, Placement::margins, how);
      ++candidate_uses_[name];
    } catch (const Error& error) {
      if (error.status() != TENON_ERROR_UNSUPPORTED) throw;
    }
  }
}

/// The model is new, so that sessions resize while others run. The layer leaves buffers alone here,
/// and repeated runs let a device record and replay them.
void Trial::run_concurrently(const TestCase& test) const {
  constexpr size_t session_count = 2;
  constexpr size_t repeats = 3;
  const Model model = load({guarded_.backend, guarded_.pinned}, test, "");
  announce_("while sessions ran at once");
  std::latch start(session_count);
  const auto work = [&](size_t first) {
    start.arrive_and_wait();
    Session session(model);
    const size_t count = test.data_sets.size();
    for (size_t i = 0; i <= count * repeats; ++i) {
      const DataSet& data = test.data_sets[(first + i / repeats) % count];
      concerning(data.name, [&] { check_data_set(session, data, test.tolerance); });
    }
  };
  std::vector<std::future<void>> sessions;
  for (size_t i = 0; i < session_count; ++i)
    sessions.push_back(std::async(std::launch::async, work, i));
  for (std::future<void>& session : sessions) session.get();
}

}  // namespace tenon::cli
