// What Conv, ConvTranspose and DeformConv share: filters applied to the patches of a block of
// output positions.
#pragma once

#include <tenon/sdk/context.hpp>

#include <algorithm>
#include <utility>

#include "cpu/reference/sliding_window.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {

class FilterBank {
 public:
  FilterBank(sdk::ResizeContext& context, SlidingWindow window, int64_t groups, size_t bias_input)
      : window_(std::move(window)),
        groups_(groups),
        in_channels_(context.input(0).dim(1) / groups),
        out_channels_(context.output(0).dim(1) / groups),
        bias_input_(bias_input),
        patches_offset_(
            context.reserve_scratch(in_channels_ * window_.taps * sizeof(Block<double>))) {}

  const SlidingWindow& window() const { return window_; }

  /// Writes the positions from `first` on in every image and channel. `read(image, channel, rows)`
  /// fills a block for each tap with what that tap reads of one input channel.
  template <class Sum, class ReadPatches>
  void apply(const sdk::RunContext& context, int64_t first, const ReadPatches& read) const {
    auto* patches = context.scratch<Block<Sum>>(patches_offset_);
    const Writer<Sum> output(context.output(0));
    const int64_t width = std::min(block_size, window_.output_size - first);
    for (int64_t image = 0; image < context.output(0).dim(0); ++image) {
      for (int64_t group = 0; group < groups_; ++group) {
        for (int64_t channel = 0; channel < in_channels_; ++channel) {
          read(image, group * in_channels_ + channel, patches + channel * window_.taps);
        }
        for (int64_t filter = 0; filter < out_channels_; ++filter) {
          const Block<Sum> sums = responses(context, group, filter, patches);
          const int64_t plane = (image * groups_ + group) * out_channels_ + filter;
          for (int64_t i = 0; i < width; ++i) {
            output.set(plane * window_.output_size + first + i, sums[i]);
          }
        }
      }
    }
  }

 private:
  template <class Sum>
  Block<Sum> responses(const sdk::RunContext& context, int64_t group, int64_t filter,
                       const Block<Sum>* patches) const {
    const Reader<Sum> weights(context.input(1));
    const int64_t out_channel = group * out_channels_ + filter;
    Block<Sum> sums{};
    if (context.has_input(bias_input_)) {
      sums.fill(Reader<Sum>(context.input(bias_input_))[out_channel]);
    }
    for (int64_t channel = 0; channel < in_channels_; ++channel) {
      const int64_t kernel = window_.is_transposed
                                 ? (group * in_channels_ + channel) * out_channels_ + filter
                                 : out_channel * in_channels_ + channel;
      for (int64_t tap = 0; tap < window_.taps; ++tap) {
        add_scaled(sums, weights[kernel * window_.taps + tap],
                   patches[channel * window_.taps + tap]);
      }
    }
    return sums;
  }

  SlidingWindow window_;
  int64_t groups_;
  int64_t in_channels_;   ///< of one group
  int64_t out_channels_;  ///< of one group
  size_t bias_input_;
  size_t patches_offset_;
};

}  // namespace tenon::reference
