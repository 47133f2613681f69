// Cuts a region into boxes on which division and range checks are affine.
//
// Following a region through another region, or into a format, means taking its addresses apart
// into mixed-radix digits. A digit is an affine function of the region's indices only where no
// addition carries, so the region is cut until none does.
#pragma once

#include <array>
#include <span>

#include "core/raster/region.hpp"

namespace tenon::core {

/// The affine functions that a piece tracks: two addresses, and for each side what is left of an
/// address that is being taken apart.
enum class Track : uint8_t { source, target, source_rest, target_rest };

/// A number for each track.
class PerTrack {
 public:
  int64_t& operator[](Track track) { return numbers_[static_cast<size_t>(track)]; }
  int64_t operator[](Track track) const { return numbers_[static_cast<size_t>(track)]; }
  bool operator==(const PerTrack&) const = default;

  void add(const PerTrack& other, int64_t times) {
    for (size_t i = 0; i < numbers_.size(); ++i) numbers_[i] += other.numbers_[i] * times;
  }

 private:
  std::array<int64_t, 4> numbers_{};
};

/// A box of indices.
struct Piece {
  struct Axis {
    int64_t size;
    PerTrack strides;
  };

  PerTrack origin;
  boost::container::small_vector<Axis, 6> axes;
};

/// Pieces that together hold each index of a region at most once.
class Pieces {
 public:
  /// One piece, with the region's two addresses on the given tracks. After `most_cuts` cuts it
  /// gives up, and all else does nothing.
  Pieces(const Region& region, Track source, Track target, size_t most_cuts);

  bool gave_up() const { return gave_up_; }
  std::span<Piece> all() { return {pieces_.data(), pieces_.size()}; }

  /// Adds `scale` times the quotient to `sum`, and leaves the remainder on `track`.
  void add_quotient(Track track, int64_t divisor, Track sum, int64_t scale);
  /// Adds `scale` times the remainder to `sum`, and leaves the quotient on `track`.
  void add_remainder(Track track, int64_t divisor, Track sum, int64_t scale);
  /// Adds `scale` times one track to another, and sets the first to zero.
  void drain(Track track, Track sum, int64_t scale);
  void shift(Track track, int64_t amount);
  /// Keeps the indices at which the track is at least `begin` and below `end`.
  void keep_within(Track track, int64_t begin, int64_t end);

  /// Adds a region for each piece, from the two addresses. They are not canonical.
  void append_to(Regions& regions, int32_t source) const;

 private:
  template <class Change>
  void change_all(const Change& change);
  void remove_carries(Track track, int64_t divisor);
  bool remove_one_carry(size_t piece, Track track, int64_t divisor);
  void cut(size_t piece, size_t axis, int64_t position);

  boost::container::small_vector<Piece, 2> pieces_;
  size_t cuts_left_;
  bool gave_up_ = false;
};

}  // namespace tenon::core
