// Builds a model's programs on threads of their own while its plan is being made.
#pragma once

#include <deque>
#include <future>
#include <mutex>
#include <set>
#include <vector>

#include "cuda/frame/program.hpp"

namespace tenon::cuda {

/// Any thread.
class Builders {
 public:
  explicit Builders(const sdk::Environment& environment) : environment_(environment) {}

  /// With one thread this builds the program. Otherwise it only starts to, and a failure is met
  /// again by the first launch.
  void request(Program& program, const char* name);

 private:
  void work();

  sdk::Environment environment_;
  std::mutex mutex_;
  std::set<const Program*> requested_;
  std::deque<Program*> waiting_;
  size_t working_ = 0;
  /// Last, since destroying these waits for the threads, which use the rest.
  std::vector<std::future<void>> threads_;
};

}  // namespace tenon::cuda
