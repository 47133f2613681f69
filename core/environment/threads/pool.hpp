// Whatever runs a model's tasks in parallel. Models may share one.
#pragma once

#include <tenon/plugin.h>

namespace tenon::core {

class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  virtual ~Pool() = default;

  virtual size_t thread_count() const = 0;
  /// See tenon_environment. Tasks run in the caller's floating-point mode. Many threads at once.
  virtual void parallel_for(size_t count, tenon_task task, void* data) = 0;
};

}  // namespace tenon::core
