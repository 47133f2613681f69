// The runs of a plan's tasks that a device records once and then replays.
#pragma once

#include <map>

#include "core/runtime/plan/stage.hpp"

namespace tenon::core {

/// What a base stands for in one run. Only a device's memory has an offset.
struct Address {
  bool operator==(const Address&) const = default;

  const std::byte* memory;
  size_t offset = 0;
};

/// Neighbouring kernels on one device, which enqueue the same work whenever their addresses are the
/// same.
class Passage {
 public:
  Passage(const Stage& stage, size_t first, size_t end);

  size_t first() const { return first_; }
  size_t end() const { return end_; }
  const Device& device() const { return *device_; }

  /// Enqueues the tasks as one recording, which `perform` makes if there is none for these bases.
  /// False if the device cannot record them: nothing is enqueued then.
  template <class Perform>
  bool replay(Queue& queue, std::span<const Address> bases, const Perform& perform) {
    if (is_refused_) return false;
    if (!find(bases) && !queue.record(make_room(bases), perform)) {
      takes_.clear();
      is_refused_ = true;
      return false;
    }
    queue.replay(takes_.front().recording);
    return true;
  }

 private:
  struct Take {
    std::vector<Address> addresses;  // of used_bases_
    Recording recording;
  };

  /// An application that rotates a few buffers, or feeds an output back, never records again.
  static constexpr size_t most_takes = 4;

  /// Each of these two leaves its take first.
  bool find(std::span<const Address> bases);
  Recording& make_room(std::span<const Address> bases);

  size_t first_;
  size_t end_;
  const Device* device_;
  std::vector<Base> used_bases_;
  std::vector<Take> takes_;  // latest first
  bool is_refused_ = false;
};

/// The passages of the plans that one frame has run lately.
class Passages {
 public:
  /// In order. There are none on a plan's first use, since most plans that are used once are never
  /// used again, and a kernel's first run may finish what `resize` began.
  std::span<Passage> of(size_t start, const std::shared_ptr<const Stage>& stage);

 private:
  struct Entry {
    std::shared_ptr<const Stage> stage;  // recordings use its kernels' states
    std::vector<Passage> passages;
  };

  std::map<size_t, std::vector<Entry>> entries_;  // by the stage's first step; latest first
};

}  // namespace tenon::core
