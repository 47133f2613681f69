// The accounts of a queue's pinned buffer, through which its copies pass.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

namespace tenon::gpu {

class Staging {
 public:
  /// What does not fit is left to the driver, which stages large copies well enough.
  static constexpr size_t size = size_t{8} << 20;

  bool has_room(size_t bytes) const {
    return bytes <= size - used_ && delivery_count_ < deliveries_.size();
  }

  /// The offset of bytes that last until `empty`. There must be room.
  size_t reserve(size_t bytes) { return std::exchange(used_, used_ + (bytes + 63) / 64 * 64); }

  /// Calls `send(piece, start, length)`. While one piece crosses the bus, the next is copied.
  template <class Send>
  static void send_in_pieces(const void* source, std::byte* pinned, size_t bytes,
                             const Send& send) {
    constexpr size_t piece_size = size_t{256} << 10;
    for (size_t start = 0; start < bytes; start += piece_size) {
      const size_t length = std::min(piece_size, bytes - start);
      std::memcpy(pinned + start, static_cast<const std::byte*>(source) + start, length);
      send(pinned + start, start, length);
    }
  }

  /// Notes a download to reserved bytes.
  void deliver_later(const std::byte* pinned, void* target, size_t bytes) {
    deliveries_[delivery_count_++] = {pinned, target, bytes};
  }
  bool has_deliveries() const { return delivery_count_ > 0; }

  /// Once the device is idle: hands the downloads to the host, if they have arrived.
  void empty(bool have_arrived) {
    used_ = 0;
    for (const Delivery& each : std::span(deliveries_.data(), std::exchange(delivery_count_, 0))) {
      if (have_arrived) std::memcpy(each.target, each.source, each.bytes);
    }
  }

 private:
  struct Delivery {
    const std::byte* source;
    void* target;
    size_t bytes;
  };

  size_t used_ = 0;
  std::array<Delivery, 64> deliveries_{};
  size_t delivery_count_ = 0;
};

}  // namespace tenon::gpu
