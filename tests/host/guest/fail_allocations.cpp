// tenon_fail_allocations CASE warm|cold DEPTH
//
// Loads and runs a case again and again, and each time refuses one allocation: first that one
// alone, then with all that follow in the same call. The call must report a lack of memory or do
// without, must work when it is repeated, and must leak nothing. `cold` starts each attempt in a
// process that has loaded no plugin yet.
//
// With a DEPTH of 0 every allocation is refused in turn. Otherwise only the first with each chain
// of that many callers is. It prints how many there are, how many it refused, and how many calls
// failed.
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <set>

#include "../../support/watched_memory.hpp"
#include "cases.hpp"

namespace tenon::test {
namespace {

struct Refusal {
  size_t index = SIZE_MAX;
  bool is_lasting = false;
};

using Holdings = std::array<ptrdiff_t, 4>;

/// In memory that children share.
struct Ledger {
  size_t allocation_count;
  std::array<size_t, size_t{1} << 20> callers;  // of each allocation, hashed
  Holdings holdings;                            // after an attempt that nothing disturbed
  size_t results;                               // of such an attempt, hashed
  size_t failure_count;
};

Ledger* ledger = nullptr;
Refusal refusal;
int survey_depth = -1;  // not negative while callers are noted
size_t allocations = 0;
bool has_refused_in_call = false;
std::array<void*, 24> refused_at;  // the callers of the allocation that `refusal` names
int refused_depth = 0;
thread_local bool is_in_call = false;

[[noreturn]] void give_up(const std::string& fault) {
  std::fprintf(stderr, "allocation %zu%s: %s\n", refusal.index,
               refusal.is_lasting ? " and all that follow" : "", fault.c_str());
  backtrace_symbols_fd(refused_at.data(), refused_depth, STDERR_FILENO);
  _exit(1);
}

template <class T>
size_t hash_of(std::span<T> items) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(items.data()), items.size_bytes()});
}

size_t hash_callers() {
  constexpr int own_frames = 5;  // at most, up to operator new
  std::array<void*, 128> frames{};
  const int count = backtrace(frames.data(), own_frames + survey_depth);
  return hash_of(std::span(frames.data(), static_cast<size_t>(count)));
}

template <class Call>
auto watched(const Call& call) {
  has_refused_in_call = false;
  is_in_call = true;
  const auto result = call();
  is_in_call = false;
  return result;
}

/// False if it ran out of memory, as it should have.
template <class Call>
bool succeeds(const Call& call) {
  const tenon_status status = watched(call);
  if (status == TENON_OK) return true;
  if (!has_refused_in_call || status != TENON_ERROR_OUT_OF_MEMORY || *tenon_last_error() == '\0') {
    give_up(sdk::text(tenon_status_name(status), ": ", tenon_last_error()));
  }
  ++ledger->failure_count;
  return false;
}

template <class Call>
void insist(const Call& call) {
  if (!succeeds(call) && !succeeds(call)) give_up("the call failed again");
}

template <class Object>
void destroy(void (*destroyer)(Object*), Object* object) {
  watched([&] { return destroyer(object), true; });
}

void run_once(tenon_session* session, const Inputs& inputs, Results& results) {
  for (const auto& input : inputs) {
    const tenon_tensor& tensor = *input.second;
    insist([&] {
      return tenon_session_set_input(session, input.first.c_str(), tensor.dtype,
                                     static_cast<size_t>(tensor.rank), tensor.dims, tensor.memory);
    });
  }
  insist([&] { return tenon_session_run(session); });
  for (size_t i = 0; tenon_session_output(session, i) != nullptr; ++i) {
    tenon_tensor* output = nullptr;
    insist([&] { return tenon_session_take_output(session, i, &output); });
    append(results, Tensor(*output));
    destroy(tenon_tensor_destroy, output);
  }
}

Results run_all(const Case& example, tenon_model* model) {
  const tenon_step* const* steps = nullptr;
  size_t step_count = 0;
  insist([&] { return tenon_model_steps(model, &steps, &step_count); });
  tenon_session* session = nullptr;
  insist([&] { return tenon_session_create(model, &session); });
  insist([&] { return tenon_session_start_trace(session); });
  Results results;
  for (const Inputs& inputs : example.runs) run_once(session, inputs, results);
  const char* trace = nullptr;
  insist([&] { return tenon_session_stop_trace(session, &trace); });
  destroy(tenon_session_destroy, session);
  return results;
}

/// In a warm process a failed load is not repeated, since the next attempt does that.
void attempt(const Case& example, bool is_cold) {
  allocations = 0;
  tenon_options* options = nullptr;
  insist([&] { return tenon_options_create(&options); });
  for (const auto& setting : example.settings) {
    insist(
        [&] { return tenon_options_set(options, setting.first.c_str(), setting.second.c_str()); });
  }
  tenon_model* model = nullptr;
  const auto load = [&] { return tenon_model_load(example.path.c_str(), options, &model); };
  if (!succeeds(load) && is_cold) insist(load);
  if (model != nullptr) {
    const Results results = run_all(example, model);
    if (refusal.index == SIZE_MAX) ledger->results = hash_of(std::span(results));
    if (hash_of(std::span(results)) != ledger->results) give_up("the results differ");
  }
  destroy(tenon_model_destroy, model);
  destroy(tenon_options_destroy, options);
}

Holdings holdings() {
  tenon_options_create(nullptr);  // so that the thread always holds one message
  const ptrdiff_t descriptors =
      std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  return {live_blocks(), mapped_bytes(), live_threads(), descriptors};
}

bool was_refused_to_the_systems_loader() {
  return std::any_of(refused_at.begin(), refused_at.begin() + refused_depth, [](void* caller) {
    Dl_info place{};
    return dladdr(caller, &place) != 0 &&
           reinterpret_cast<uintptr_t>(place.dli_fbase) == getauxval(AT_BASE);
  });
}

void require_no_leak(const Holdings& clean) {
  Holdings now = holdings();
  if (was_refused_to_the_systems_loader()) now[0] = clean[0];  // glibc's dlopen leaks a few blocks
  if (std::ranges::equal(now, clean, std::less_equal())) return;
  give_up(sdk::text("it leaked ", now[0] - clean[0], " blocks, ", now[1] - clean[1],
                    " mapped bytes, ", now[2] - clean[2], " threads and ", now[3] - clean[3],
                    " descriptors"));
}

template <class Work>
void in_child(const Work& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (status != 0) give_up(sdk::text("the process ended with the wait status ", status));
}

std::vector<size_t> choose_allocations(int depth) {
  std::vector<size_t> chosen;
  std::set<size_t> seen;
  for (size_t i = 0; i < ledger->allocation_count; ++i) {
    if (depth == 0 || seen.insert(ledger->callers.at(i)).second) chosen.push_back(i);
  }
  return chosen;
}

/// Makes what a process makes once. That includes the bookkeeping for packed weights, which a
/// prepared file needs only when a look-up in it fails.
void warm_up(Case& example) {
  for (const char* use : {"ignore", "auto"}) {
    example.settings["prepared"] = use;
    attempt(example, false);
  }
}

void refuse_each(Case example, bool is_cold, int depth) {
  example.settings["threads"] = "2";
  const auto in_process = [&](const auto& work) { is_cold ? in_child(work) : work(); };
  const auto try_once = [&] { attempt(example, is_cold); };
  if (!is_cold) warm_up(example);
  in_process([&] {
    survey_depth = depth;
    try_once();
    survey_depth = -1;
    ledger->allocation_count = allocations;
  });
  const std::vector<size_t> chosen = choose_allocations(depth);
  in_process([&] {
    try_once();
    ledger->holdings = holdings();
  });
  for (const size_t index : chosen) {
    for (const bool is_lasting : {false, true}) {
      refusal = {index, is_lasting};
      in_process([&] {
        try_once();
        require_no_leak(ledger->holdings);
      });
    }
  }
  std::printf("%zu %zu %zu\n", ledger->allocation_count, chosen.size(), ledger->failure_count);
}

}  // namespace

bool may_allocate() {
  if (!is_in_call) return true;
  const size_t index = allocations++;
  if (survey_depth > 0) ledger->callers.at(index) = hash_callers();
  if (index != refusal.index && !(has_refused_in_call && refusal.is_lasting)) return true;
  if (index == refusal.index) refused_depth = backtrace(refused_at.data(), refused_at.size());
  has_refused_in_call = true;
  return false;
}

}  // namespace tenon::test

int main(int argc, char** argv) try {
  using namespace tenon::test;
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::array<void*, 1> frame{};
  backtrace(frame.data(), 1);  // the first call loads a library
  ledger = static_cast<Ledger*>(
      mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  refuse_each(Case(words.at(0)), words.at(1) == "cold", std::stoi(words.at(2)));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
