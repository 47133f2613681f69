// Objects that are slow to make, kept between their users.
#pragma once

#include <mutex>
#include <vector>

namespace tenon::gpu {

/// Any thread.
template <class T>
class Spares {
 public:
  /// A spare, or else what `make` returns.
  template <class Make>
  T take(const Make& make) {
    const std::lock_guard lock(mutex_);
    if (spares_.empty()) {
      // With room for every object there is, putting one back cannot fail.
      spares_.reserve(++made_);
      return make();
    }
    T spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  void put_back(T spare) noexcept {
    const std::lock_guard lock(mutex_);
    spares_.push_back(std::move(spare));
  }

 private:
  std::mutex mutex_;
  std::vector<T> spares_;
  size_t made_ = 0;
};

}  // namespace tenon::gpu
