// Plans and follows the path through a broadcast input.
#include "common/expression/walk.hpp"

#include <tenon/sdk/broadcast.hpp>

#include <algorithm>

namespace tenon::common {
namespace {

constexpr auto pattern_size = static_cast<int64_t>(pattern_length);

/// Copying shorter stretches costs less than starting a block for each.
constexpr int64_t shortest_stretch = 256;

/// Repeats the first `filled` elements until there are `count`.
template <class T>
void repeat(T* elements, int64_t filled, int64_t count) {
  for (; filled < count; filled *= 2) {
    std::copy_n(elements, std::min(filled, count - filled), elements + filled);
  }
}

}  // namespace

Walk::Walk(const sdk::Tensor& input, sdk::Dims dims, tenon_format format)
    : element_size_(static_cast<int64_t>(sdk::byte_size(input.dtype()))) {
  const bool is_plain = input.format() == TENON_FORMAT_PLAIN;
  const int64_t lanes = TENON_FORMAT_LANES(format);
  if (!is_plain && (input.format() != format || input.rank() != dims.size())) {
    sdk::fail(TENON_ERROR_UNSUPPORTED,
              "an input of the expression is neither plain nor in the output's format");
  }
  // With the channels last, they are all one block.
  if (format != TENON_FORMAT_PLAIN) {
    add_blocked_axes(input, dims, lanes != 0 ? lanes : dims[1]);
  } else {
    const sdk::PerAxis strides = sdk::broadcast_strides(input, dims.size());
    for (size_t axis = dims.size(); axis-- > 0;) add_outer_axis(dims[axis], strides[axis]);
  }
  choose_mode();
}

void Walk::add_outer_axis(int64_t size, int64_t stride) {
  if (size == 1) return;
  if (rank_ != 0 && stride == axes_[rank_ - 1].size * axes_[rank_ - 1].stride) {
    axes_[rank_ - 1].size *= size;
  } else {
    axes_[rank_++] = {size, stride};
  }
}

void Walk::add_blocked_axes(const sdk::Tensor& input, sdk::Dims dims, int64_t lanes) {
  sdk::PerAxis strides{};
  int64_t lane_stride = 0;
  if (input.format() == TENON_FORMAT_PLAIN) {
    strides = sdk::broadcast_strides(input, dims.size());
    lane_stride = strides[1];
    strides[1] *= lanes;
    if (lane_stride != 0 && dims[1] % lanes != 0) last_offset_ = input.count() - 1;
  } else {
    int64_t stride = input.format() == TENON_FORMAT_CHANNELS_LAST ? input.dim(1) : lanes;
    for (size_t axis = dims.size(); axis-- > 0;) {
      const int64_t size = input.dims()[axis];
      strides[axis] = size == dims[axis] ? stride : 0;
      stride *= axis == 1 ? sdk::ceil_div(size, lanes) : size;
    }
    lane_stride = input.dim(1) == dims[1] ? 1 : 0;
  }
  add_outer_axis(lanes, lane_stride);
  for (size_t axis = dims.size(); axis-- > 0;) {
    add_outer_axis(axis == 1 ? sdk::ceil_div(dims[1], lanes) : dims[axis], strides[axis]);
  }
}

void Walk::choose_mode() {
  if (rank_ == 0) axes_[rank_++] = {1, 1};
  const bool has_one_axis = rank_ == 1;
  if (has_one_axis) axes_[rank_++] = {1, 0};
  for (size_t axis = 0; axis < rank_; ++axis) {
    axes_[axis].divisor = Divisor(std::max<int64_t>(axes_[axis].size, 1));
  }
  const Axis inner = axes_[0];
  const Axis next = axes_[1];
  const bool is_long = has_one_axis || inner.size >= shortest_stretch;
  if (is_long && inner.stride == 0) {
    mode_ = Mode::pattern;
    stretch_ = inner.size;
  } else if (is_long && inner.stride == 1 && last_offset_ == INT64_MAX) {
    mode_ = has_one_axis ? Mode::same_order : Mode::runs;
    stretch_ = inner.size;
  } else if (inner.size * next.size >= shortest_stretch && next.stride == 0 &&
             pattern_size % inner.size == 0) {
    // The length is tested first, since the inner axis may be empty.
    mode_ = Mode::pattern;
    stretch_ = inner.size * next.size;
  }
}

/// The offset in the input for a position in the output, and its `index` on each axis.
int64_t Walk::locate(int64_t position, int64_t* index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank_; ++axis) {
    const int64_t size = axes_[axis].size;
    const int64_t outer = axes_[axis].divisor.divide(position);
    index[axis] = position - outer * size;
    offset += index[axis] * axes_[axis].stride;
    position = outer;
  }
  return offset;
}

/// May write on to the end of a pattern.
template <class T>
void Walk::fill(T value, T* to, int64_t count) const {
  if constexpr (sizeof(T) == sizeof(uint32_t)) {
    fill_words_(value, to, static_cast<size_t>(count));
  } else {
    for (int64_t i = 0; i < count; i += pattern_size) std::fill_n(to + i, pattern_length, value);
  }
}

/// Copies `rows` runs along the innermost axis, and may write up to a pattern past them.
template <class T>
void Walk::copy_rows(const T* input, int64_t offset, int64_t rows, int64_t run, T* to) const {
  const int64_t stride = axes_[0].stride;
  const int64_t row_stride = axes_[1].stride;
  const auto for_rows = [=](const auto& copy_row) {
    for (int64_t row = 0; row < rows; ++row) copy_row(offset + row * row_stride, to + row * run);
  };
  constexpr int64_t short_run = 8;
  const int64_t last = last_offset_;
  if (stride == 0 && run <= short_run) {
    for_rows([=](int64_t first, T* row) { std::fill_n(row, short_run, T{input[first]}); });
  } else if (stride == 0) {
    for_rows([&](int64_t first, T* row) { fill(input[first], row, run); });
  } else if (stride == 1 && run > short_run && last == INT64_MAX) {
    for_rows([=](int64_t first, T* row) { std::copy_n(input + first, run, row); });
  } else {
    for_rows([=](int64_t first, T* row) {
      for (int64_t i = 0; i < run; ++i) row[i] = input[std::min(first + i * stride, last)];
    });
  }
}

template <class T>
void Walk::gather(const T* input, int64_t offset, int64_t* index, int64_t count, T* buffer) const {
  const auto [size, stride, divisor] = axes_[0];
  const int64_t row_stride = axes_[1].stride;
  while (count > 0) {
    const int64_t run = std::min(size - index[0], count);
    const int64_t rows =
        run == size ? std::min(axes_[1].size - index[1], divisor.divide(count)) : 1;
    const int64_t distinct_rows = row_stride == 0 ? 1 : rows;
    copy_rows(input, offset, distinct_rows, run, buffer);
    repeat(buffer, distinct_rows * run, rows * run);
    buffer += rows * run;
    count -= rows * run;
    offset += rows * row_stride - index[0] * stride;
    index[0] = 0;
    index[1] += rows;
    for (size_t axis = 1; axis + 1 < rank_ && index[axis] == axes_[axis].size; ++axis) {
      offset += axes_[axis + 1].stride - index[axis] * axes_[axis].stride;
      index[axis] = 0;
      ++index[axis + 1];
    }
  }
}

template <class T>
Argument Walk::read_elements(const T* input, int64_t begin, int64_t count, T* buffer) const {
  int64_t index[most_axes];
  const int64_t offset = locate(begin, index);
  const size_t mask = mode_ == Mode::pattern ? Argument::pattern : Argument::whole;
  if (mode_ == Mode::pattern) count = std::min(count, pattern_size);
  const bool in_one_run = index[0] + count <= axes_[0].size && offset + count - 1 <= last_offset_;
  if (in_one_run && axes_[0].stride == 1) return {input + offset, mask};
  if (in_one_run && axes_[0].stride == 0) {
    fill(input[offset], buffer, pattern_size);
    return {buffer, Argument::pattern};
  }
  gather(input, offset, index, count, buffer);
  return {buffer, mask};
}

Argument Walk::read_broadcast(const std::byte* input, int64_t begin, int64_t count,
                              std::byte* buffer) const {
  return with_word(element_size_, [&]<class Word>(Word) {
    return read_elements(reinterpret_cast<const Word*>(input), begin, count,
                         reinterpret_cast<Word*>(buffer));
  });
}

}  // namespace tenon::common
