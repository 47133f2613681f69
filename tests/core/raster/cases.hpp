// Regions for tests, and what they do, worked out element by element.
#pragma once

#include <doctest/doctest.h>
#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <numeric>
#include <random>

#include "core/raster/algebra.hpp"

namespace tenon::core::test {

/// Distinct positive numbers, or 0 where nothing was written.
using Elements = std::vector<int64_t>;

/// One tensor made from another.
struct Move {
  Dims dims;
  Regions regions;
};

inline Elements counting(int64_t count, int64_t first = 1) {
  Elements elements(static_cast<size_t>(count));
  std::iota(elements.begin(), elements.end(), first);
  return elements;
}

/// Throws if a region leaves its tensors, and fails the test if two write the same element.
inline Elements run(const Regions& regions, const std::vector<Elements>& sources, int64_t count) {
  Elements target(static_cast<size_t>(count));
  std::vector<int> writes(target.size());
  for (const Region& region : regions) {
    const Elements& source = sources.at(static_cast<size_t>(region.source));
    for_each_element(region, [&](int64_t from, int64_t to) {
      target.at(static_cast<size_t>(to)) = source.at(static_cast<size_t>(from));
      ++writes[static_cast<size_t>(to)];
    });
  }
  REQUIRE(*std::max_element(writes.begin(), writes.end()) <= 1);
  return target;
}

inline bool is_canonical(const Region& region) {
  for (size_t i = 0; i < region.axes.size(); ++i) {
    const tenon_region_axis& axis = region.axes[i];
    if (axis.size < 2 || axis.target_stride < 1) return false;
    if (i == 0) continue;
    const tenon_region_axis& outer = region.axes[i - 1];
    const bool merges = outer.source_stride == axis.size * axis.source_stride &&
                        outer.target_stride == axis.size * axis.target_stride;
    if (merges || outer.target_stride <= axis.target_stride) return false;
  }
  return region.axes.size() <= TENON_MAX_RANK;
}

inline bool are_canonical(const Regions& regions) {
  return std::all_of(regions.begin(), regions.end(), is_canonical);
}

inline Move canonical(Dims dims, Regions regions) {
  canonicalise(regions);
  return {std::move(dims), std::move(regions)};
}

/// Copies a box from the start of one tensor to the start of another.
inline Region box(const Dims& extents, const Dims& source, const Dims& target) {
  Region region;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    region.axes.push_back(
        {extents[axis], sdk::dense_strides(source)[axis], sdk::dense_strides(target)[axis]});
  }
  return region;
}

inline Move transpose(const Dims& input, const std::vector<size_t>& order) {
  Dims dims;
  for (const size_t axis : order) dims.push_back(input[axis]);
  Region region = box(dims, dims, dims);
  for (size_t axis = 0; axis < order.size(); ++axis) {
    region.axes[axis].source_stride = sdk::dense_strides(input)[order[axis]];
  }
  return canonical(dims, {region});
}

/// A step of 0 repeats an element.
inline Move slice(const Dims& input, size_t axis, int64_t first, int64_t count, int64_t step = 1) {
  Dims dims = input;
  dims[axis] = count;
  Region region = box(dims, input, dims);
  region.source_offset = first * region.axes[axis].source_stride;
  region.axes[axis].source_stride *= step;
  return canonical(dims, {region});
}

/// Source i has `lengths[i]` along the axis. A negative length is a gap of zeros, and no source.
inline Move concat(Dims dims, size_t axis, const Dims& lengths) {
  dims[axis] = 0;
  for (const int64_t length : lengths) dims[axis] += std::abs(length);
  Regions regions;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length > 0) {
      Dims part = dims;
      part[axis] = length;
      Region& region = regions.emplace_back(box(part, part, dims));
      region.source = static_cast<int32_t>(regions.size() - 1);
      region.target_offset = start * region.axes[axis].target_stride;
    }
    start += std::abs(length);
  }
  return canonical(dims, regions);
}

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  size_t below(size_t count) { return engine_() % count; }

  Dims dims(int64_t longest) {
    Dims result(2 + below(3));
    for (int64_t& dim : result) dim = between(1, longest);
    return result;
  }

  /// A reshape, transpose, slice, pad or doubling of one tensor. The rank stays at 2 or more.
  Move move(const Dims& input) {
    const size_t axis = below(input.size());
    const int64_t length = input[axis];
    switch (below(6)) {
      case 0:
        return reshape(sdk::product(input));
      case 1:
        return transpose(input, permutation(input.size()));
      case 2: {
        const int64_t first = between(0, length - 1);
        return slice(input, axis, first, between(1, length - first));
      }
      case 3: {
        const int64_t first = between(0, length - 1);
        const int64_t step = between(-3, 3);
        const int64_t room = step < 0 ? first : length - 1 - first;
        return slice(input, axis, first, step == 0 ? 3 : room / std::abs(step) + 1, step);
      }
      case 4:
        return concat(input, axis, {-between(0, 2), length, -between(0, 2)});
      default: {
        Move doubled = concat(input, axis, {length, length});
        doubled.regions[1].source = 0;
        return doubled;
      }
    }
  }

 private:
  std::vector<size_t> permutation(size_t count) {
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; i < count; ++i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

  Move reshape(int64_t count) {
    Move move{Dims(2 + below(3), 1), {contiguous_region(0, count)}};
    for (int64_t factor = 2; count > 1; ++factor) {
      for (; count % factor == 0; count /= factor) move.dims[below(move.dims.size())] *= factor;
    }
    return move;
  }

  std::mt19937 engine_;
};

/// Every region of `outer` through `inner`.
inline std::optional<Regions> compose_all(const Regions& outer, const Regions& inner) {
  Regions all;
  for (const Region& region : outer) {
    const std::optional<Regions> part = compose(region, inner);
    if (!part) return std::nullopt;
    all.insert(all.end(), part->begin(), part->end());
  }
  return all;
}

}  // namespace tenon::core::test
