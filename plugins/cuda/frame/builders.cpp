// Starts a thread for each waiting program, up to the model's number; a thread ends when idle.
#include "cuda/frame/builders.hpp"

#include <tenon/sdk/signals.hpp>
#include <tenon/sdk/store.hpp>

#include <chrono>
#include <system_error>

#include "cuda/frame/compiler.hpp"

namespace tenon::cuda {

void Builders::request(Program& program, const char* name) {
  {
    const std::lock_guard lock(mutex_);
    if (!requested_.insert(&program).second) return;
  }
  // The application's log is never called from the threads, since its callers may wait for them.
  if (!program.is_built()) {
    const bool is_stored = !sdk::Store(environment_).find(program.key()).empty();
    environment_.log(TENON_LOG_DEBUG,
                     sdk::text(is_stored ? "loaded the stored" : "compiled the", " kernel ", name));
    // Here, since a thread of ours could still be at it when the application exits.
    if (!is_stored) start_compiler(program.capability());
  }
  if (environment_.thread_count() == 1 || program.is_built()) return program.build(environment_);

  const std::lock_guard lock(mutex_);
  waiting_.push_back(&program);
  if (working_ == environment_.thread_count()) return;
  std::erase_if(threads_, [](const std::future<void>& thread) {
    return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  threads_.reserve(threads_.size() + 1);
  const sdk::BlockedSignals blocked;
  try {
    threads_.push_back(std::async(std::launch::async, [this] { work(); }));
    ++working_;
  } catch (const std::system_error&) {
    // Without a new thread, an earlier one or the first launch builds the program.
  }
}

void Builders::work() {
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    Program* program = waiting_.front();
    waiting_.pop_front();
    lock.unlock();
    tenon_error ignored;
    sdk::guard(&ignored, [&] { program->build(environment_); });
    lock.lock();
  }
  --working_;
}

}  // namespace tenon::cuda
