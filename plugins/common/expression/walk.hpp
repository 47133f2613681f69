// The path through a broadcast input that follows the output's order in memory.
#pragma once

#include <tenon/sdk/tensor.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/expression/operation.hpp"
#include "common/words.hpp"

namespace tenon::common {

class Walk {
 public:
  /// `dims` and `format` are the output's. `input` is plain or in that format.
  Walk(const sdk::Tensor& input, sdk::Dims dims, tenon_format format);

  /// The output falls into stretches of this many elements, within which `read` copies at most a
  /// pattern; zero if it copies every element.
  int64_t stretch() const { return stretch_; }

  /// The input's elements for output elements [begin, begin + count), which lie in one stretch.
  /// `buffer` is used if they must be copied, and has room for a pattern more than `count`.
  Argument read(const std::byte* input, int64_t begin, int64_t count, std::byte* buffer) const {
    if (mode_ != Mode::same_order) return read_broadcast(input, begin, count, buffer);
    return {input + begin * element_size_, Argument::whole};
  }

 private:
  static constexpr size_t most_axes = TENON_MAX_RANK + 1;

  enum class Mode : uint8_t { same_order, runs, pattern, gathered };

  struct Axis {
    int64_t size;
    int64_t stride;
    Divisor divisor;
  };

  void add_outer_axis(int64_t size, int64_t stride);
  void add_blocked_axes(const sdk::Tensor& input, sdk::Dims dims, int64_t lanes);
  void choose_mode();
  int64_t locate(int64_t position, int64_t* index) const;
  Argument read_broadcast(const std::byte* input, int64_t begin, int64_t count,
                          std::byte* buffer) const;
  template <class T>
  Argument read_elements(const T* input, int64_t begin, int64_t count, T* buffer) const;
  template <class T>
  void fill(T value, T* to, int64_t count) const;
  template <class T>
  void copy_rows(const T* input, int64_t offset, int64_t rows, int64_t run, T* to) const;
  template <class T>
  void gather(const T* input, int64_t offset, int64_t* index, int64_t count, T* buffer) const;

  /// Innermost first, merged where they can be, and at least two.
  std::array<Axis, most_axes> axes_;
  size_t rank_ = 0;
  int64_t element_size_;
  Fill fill_words_ = vector_fill();
  /// The offset past which a plain input has no element for a padding lane.
  int64_t last_offset_ = INT64_MAX;
  int64_t stretch_ = 0;
  Mode mode_ = Mode::gathered;
};

}  // namespace tenon::common
