// What the host lends to a kernel: threads, the log, options and the device.
#pragma once

#include <tenon/plugin.h>
#include <tenon/sdk/error.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <string>

namespace tenon::sdk {

class Environment {
 public:
  explicit Environment(const tenon_environment& raw) : raw_(&raw) {}

  const tenon_environment& abi() const { return *raw_; }
  size_t thread_count() const { return raw_->thread_count; }

  void log(tenon_log_level level, const std::string& line) const {
    raw_->log(raw_, level, line.c_str());
  }

  /// One of the backend's options; empty if the user gave none.
  std::string_view option(const char* key) const {
    const char* value = raw_->option(raw_, key);
    return value == nullptr ? "" : value;
  }

  /// In a backend that was added with add_device_backend<Device>: the one that this model opened.
  template <class Device>
  Device& device() const {
    return *static_cast<Device*>(raw_->device);
  }

  /// Calls `body(task, worker)` for each task below `count`; `worker` is below thread_count() and
  /// picks a share of scratch memory. The first exception is rethrown on the calling thread.
  template <class Body>
  void parallel_tasks(size_t count, const Body& body) const {
    if (count <= 1 || thread_count() == 1) {
      for (size_t task = 0; task < count; ++task) body(task, size_t{0});
      return;
    }
    Job<Body> job(body);
    raw_->parallel_for(raw_, count, Job<Body>::run, &job);
    if (job.status != TENON_OK) throw Error(job.status, job.error.message);
  }

  /// Calls `body(begin, end)` on ranges that make up [0, count). A range is given to another thread
  /// only if it has `grain` items, which should be a few microseconds of work.
  template <class Body>
  void parallel_for(size_t count, size_t grain, const Body& body) const {
    if (count == 0) return;
    const size_t most = thread_count() == 1 ? 1 : thread_count() * ranges_per_thread;
    const size_t ranges = std::clamp<size_t>(count / std::max<size_t>(grain, 1), 1, most);
    parallel_tasks(ranges, [&](size_t range, size_t /*worker*/) {
      body(count * range / ranges, count * (range + 1) / ranges);
    });
  }

  /// The same, for items that take about a nanosecond each.
  template <class Body>
  void parallel_for(size_t count, const Body& body) const {
    parallel_for(count, 8192, body);
  }

 private:
  /// More ranges than threads let an early thread take over from a late one.
  static constexpr size_t ranges_per_thread = 4;

  template <class Body>
  struct Job {
    explicit Job(const Body& work) : body(work) {}

    static void run(void* data, size_t task, size_t worker) {
      Job& job = *static_cast<Job*>(data);
      tenon_error cause;
      const tenon_status result = guard(&cause, [&] { job.body(task, worker); });
      tenon_status none = TENON_OK;
      if (result != TENON_OK && job.status.compare_exchange_strong(none, result)) job.error = cause;
    }

    const Body& body;
    std::atomic<tenon_status> status = TENON_OK;
    tenon_error error;
  };

  const tenon_environment* raw_;
};

}  // namespace tenon::sdk
