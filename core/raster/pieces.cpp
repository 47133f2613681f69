// Divides and restricts the affine functions of a region's pieces.
#include "core/raster/pieces.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::core {
namespace {

int64_t floor_remainder(int64_t number, int64_t divisor) {
  if (number >= 0 && number < divisor) return number;
  const int64_t remainder = number % divisor;
  return remainder < 0 ? remainder + divisor : remainder;
}

/// Drops the axes of one index, and reverses those along which the track falls.
void make_rising(Piece& piece, Track track) {
  const auto is_single = [](const Piece::Axis& axis) { return axis.size == 1; };
  piece.axes.erase(std::remove_if(piece.axes.begin(), piece.axes.end(), is_single),
                   piece.axes.end());
  for (Piece::Axis& axis : piece.axes) {
    if (axis.strides[track] >= 0) continue;
    piece.origin.add(axis.strides, axis.size - 1);
    axis.strides.add(PerTrack(axis.strides), -2);
  }
}

/// Makes two axes of one whose size is a multiple of `period`.
void fold(Piece& piece, size_t axis, int64_t period) {
  Piece::Axis periods{piece.axes[axis].size / period, {}};
  periods.strides.add(piece.axes[axis].strides, period);
  piece.axes[axis].size = period;
  piece.axes.push_back(periods);
}

}  // namespace

Pieces::Pieces(const Region& region, Track source, Track target, size_t most_cuts)
    : pieces_(1), cuts_left_(most_cuts) {
  Piece& piece = pieces_[0];
  piece.origin[source] = region.source_offset;
  piece.origin[target] = region.target_offset;
  for (const tenon_region_axis& axis : region.axes) {
    PerTrack strides;
    strides[source] = axis.source_stride;
    strides[target] = axis.target_stride;
    piece.axes.push_back({axis.size, strides});
  }
}

template <class Change>
void Pieces::change_all(const Change& change) {
  for (Piece& piece : pieces_) {
    change(piece.origin);
    for (Piece::Axis& axis : piece.axes) change(axis.strides);
  }
}

/// The piece keeps the indices below `position`, and a new last piece takes the others.
void Pieces::cut(size_t piece, size_t axis, int64_t position) {
  if (cuts_left_-- == 0) {
    gave_up_ = true;
    pieces_.clear();
    return;
  }
  Piece tail = pieces_[piece];
  tail.origin.add(tail.axes[axis].strides, position);
  tail.axes[axis].size -= position;
  pieces_[piece].axes[axis].size = position;
  pieces_.push_back(std::move(tail));
}

/// Returns false if the remainders of the piece's origin and strides never add up to the divisor.
bool Pieces::remove_one_carry(size_t piece, Track track, int64_t divisor) {
  Piece& box = pieces_[piece];
  make_rising(box, track);
  int64_t highest = floor_remainder(box.origin[track], divisor);
  size_t steepest = 0;
  int64_t steepest_step = 0;
  for (size_t axis = 0; axis < box.axes.size(); ++axis) {
    const int64_t size = box.axes[axis].size;
    const int64_t step = floor_remainder(box.axes[axis].strides[track], divisor);
    // Along an axis the remainder repeats, and whole periods are an axis that has none.
    const int64_t period = (size - 1) * step < divisor ? size : divisor / std::gcd(step, divisor);
    if (period < size) {
      size % period == 0 ? fold(box, axis, period) : cut(piece, axis, size - size % period);
      return true;
    }
    highest += (size - 1) * step;
    if (step <= steepest_step) continue;
    steepest = axis;
    steepest_step = step;
  }
  if (highest < divisor) return false;
  const int64_t at_first = highest - (box.axes[steepest].size - 1) * steepest_step;
  cut(piece, steepest, at_first < divisor ? (divisor - 1 - at_first) / steepest_step + 1 : 1);
  return true;
}

void Pieces::remove_carries(Track track, int64_t divisor) {
  for (size_t piece = 0; piece < pieces_.size();) {
    if (!remove_one_carry(piece, track, divisor)) ++piece;
  }
}

void Pieces::add_quotient(Track track, int64_t divisor, Track sum, int64_t scale) {
  if (divisor == 1) return drain(track, sum, scale);
  remove_carries(track, divisor);
  change_all([&](PerTrack& numbers) {
    const int64_t remainder = floor_remainder(numbers[track], divisor);
    if (remainder != numbers[track]) numbers[sum] += (numbers[track] - remainder) / divisor * scale;
    numbers[track] = remainder;
  });
}

void Pieces::add_remainder(Track track, int64_t divisor, Track sum, int64_t scale) {
  remove_carries(track, divisor);
  change_all([&](PerTrack& numbers) {
    const int64_t remainder = floor_remainder(numbers[track], divisor);
    numbers[sum] += remainder * scale;
    numbers[track] = (numbers[track] - remainder) / divisor;
  });
}

void Pieces::drain(Track track, Track sum, int64_t scale) {
  change_all([&](PerTrack& numbers) {
    numbers[sum] += numbers[track] * scale;
    numbers[track] = 0;
  });
}

void Pieces::shift(Track track, int64_t amount) {
  for (Piece& piece : pieces_) piece.origin[track] += amount;
}

void Pieces::keep_within(Track track, int64_t begin, int64_t end) {
  for (size_t piece = 0; piece < pieces_.size();) {
    Piece& box = pieces_[piece];
    make_rising(box, track);
    const int64_t lowest = box.origin[track];
    int64_t highest = lowest;
    size_t steepest = 0;
    for (size_t axis = 0; axis < box.axes.size(); ++axis) {
      highest += (box.axes[axis].size - 1) * box.axes[axis].strides[track];
      if (box.axes[axis].strides[track] > box.axes[steepest].strides[track]) steepest = axis;
    }
    if (lowest >= begin && highest < end) {
      ++piece;
    } else if (highest < begin || lowest >= end) {
      pieces_.erase(pieces_.begin() + static_cast<ptrdiff_t>(piece));
    } else {
      // Cut off the leading steps of the steepest axis that are all below the range or all within.
      const int64_t step = box.axes[steepest].strides[track];
      const int64_t at_first = highest - (box.axes[steepest].size - 1) * step;
      const int64_t limit = lowest < begin ? begin : end;
      cut(piece, steepest, at_first < limit ? (limit - 1 - at_first) / step + 1 : 1);
    }
  }
}

void Pieces::append_to(Regions& regions, int32_t source) const {
  for (const Piece& piece : pieces_) {
    Region& region = regions.emplace_back();
    region.source = source;
    region.source_offset = piece.origin[Track::source];
    region.target_offset = piece.origin[Track::target];
    for (const auto& [size, strides] : piece.axes) {
      if (size > 1) region.axes.push_back({size, strides[Track::source], strides[Track::target]});
    }
  }
}

}  // namespace tenon::core
