// The choices in a case for an op that slides a window.
#pragma once

#include <algorithm>

#include "cli/check/cases/draft.hpp"

namespace tenon::cli {

struct Window {
  /// Of `rank` spatial axes, or of any number.
  explicit Window(Draft& draft, size_t rank = 0) {
    if (rank == 0) rank = draft.pick<size_t>({2, 2, 2, 2, 1, 3});
    const int64_t longest = rank == 3 ? 3 : 5;
    kernel = draft.chance(0.3) ? draft.numbers(rank, 1, longest)
                               : Integers(rank, draft.pick<int64_t>({3, 3, 1, longest}));
    strides = draft.chance(0.2) ? draft.numbers(rank, 1, 3) : Integers(rank, draft.pick({1, 1, 2}));
    dilations = draft.chance(0.15) ? draft.numbers(rank, 1, 2) : Integers(rank, 1);
    const bool is_uneven = draft.chance(0.4);
    for (size_t i = 0; i < 2 * rank; ++i) {
      pads.push_back(is_uneven ? draft.number(0, kernel[i % rank] - 1) : kernel[i % rank] / 2);
    }
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t least = std::max<int64_t>(-slack(axis), 1);
      image.push_back(rank == 1
                          ? draft.extent(least, least + 50, 512)
                          : draft.extent(least, least + (rank == 2 ? 12 : 3), rank == 2 ? 28 : 8));
    }
  }

  /// The padding of an axis, less the window's span.
  int64_t slack(size_t axis) const {
    return pads[axis] + pads[axis + kernel.size()] - (kernel[axis] - 1) * dilations[axis] - 1;
  }

  Shape positions() const {
    Shape result;
    for (size_t i = 0; i < kernel.size(); ++i) {
      result.push_back(
          image[i].map([&](int64_t size) { return (size + slack(i)) / strides[i] + 1; }));
    }
    return result;
  }

  OnnxAttributes attributes() const {
    return {{"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  /// The same, but perhaps with automatic padding.
  OnnxAttributes attributes(Draft& draft) const {
    OnnxAttributes all = attributes();
    if (draft.chance(0.15)) all.back() = {"auto_pad", draft.pick({"SAME_UPPER", "SAME_LOWER"})};
    return all;
  }

  Integers filter(int64_t first, int64_t second) const {
    Integers dims = {first, second};
    dims.insert(dims.end(), kernel.begin(), kernel.end());
    return dims;
  }

  int64_t taps() const { return sdk::product(kernel); }

  Integers kernel;
  Integers strides;
  Integers dilations;
  Integers pads;
  Shape image;
};

/// In each group.
struct Channels {
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
};

inline Channels dense_channels(Draft& draft) {
  if (draft.chance(0.2)) return {draft.number(2, 3), draft.size(1, 17, 16), draft.size(1, 17, 16)};
  return {1, draft.chance(0.2) ? 3 : draft.size(1, 35, 48), draft.size(1, 35, 48)};
}

inline Channels depthwise_channels(Draft& draft) {
  return {draft.size(2, 40, 96), 1, draft.chance(0.15) ? 2 : 1};
}

}  // namespace tenon::cli
