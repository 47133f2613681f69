// The arithmetic of a sliding window's taps.
#include "cpu/reference/sliding_window.hpp"

#include <utility>

namespace tenon::reference {
namespace {

int64_t forward_source(const sdk::WindowAxis& axis, int64_t position, int64_t tap) {
  const int64_t source = position * axis.stride - axis.pad_begin + tap * axis.dilation;
  if (source >= axis.input + axis.pad_end) return SlidingWindow::overhang;
  return source >= 0 && source < axis.input ? source : SlidingWindow::padding;
}

int64_t transposed_source(const sdk::WindowAxis& axis, int64_t position, int64_t tap) {
  const int64_t spread = position + axis.pad_begin - tap * axis.dilation;
  const int64_t source = spread / axis.stride;
  return spread >= 0 && spread % axis.stride == 0 && source < axis.input ? source
                                                                         : SlidingWindow::padding;
}

}  // namespace

SlidingWindow::SlidingWindow(std::vector<sdk::WindowAxis> window_axes, bool transposed)
    : axes(std::move(window_axes)), is_transposed(transposed) {
  for (const sdk::WindowAxis& axis : axes) {
    input_size *= axis.input;
    output_size *= axis.output;
    taps *= axis.kernel;
  }
}

int64_t SlidingWindow::source(int64_t position, int64_t tap) const {
  const auto along_axis = is_transposed ? transposed_source : forward_source;
  int64_t offset = 0;
  int64_t stride = 1;
  bool is_padding = false;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t index = along_axis(*axis, position % axis->output, tap % axis->kernel);
    if (index == overhang) return overhang;
    is_padding |= index == padding;
    offset += index * stride;
    stride *= axis->input;
    position /= axis->output;
    tap /= axis->kernel;
  }
  return is_padding ? padding : offset;
}

void SlidingWindow::tabulate(int64_t first, Block<int64_t>* sources) const {
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t i = 0; i < block_size; ++i) {
      sources[tap][i] = first + i < output_size ? source(first + i, tap) : padding;
    }
  }
}

}  // namespace tenon::reference
