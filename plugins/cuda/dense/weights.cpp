// Transposes in bands of rows, so that the source's cache lines are used whole.
#include "cuda/dense/weights.hpp"

#include <algorithm>
#include <utility>

#include "common/words.hpp"

namespace tenon::cuda {

std::vector<std::byte> transposed_weights(const sdk::Environment& environment,
                                          const sdk::Node& node, size_t input,
                                          const Transposition& shape) {
  constexpr int64_t band = 32;
  const int64_t bands = sdk::ceil_div(shape.rows, band);
  const auto element_bytes = static_cast<int64_t>(sdk::byte_size(node.input(input).dtype()));
  const std::byte* bytes = node.constant_bytes(input).data();
  std::vector<std::byte> result(
      static_cast<size_t>(shape.matrices * shape.columns * shape.padded_rows * element_bytes));
  common::with_word(element_bytes, [&]<class Word>(Word) {
    const auto transpose_band = [&](int64_t matrix, int64_t first) {
      const Word* source =
          reinterpret_cast<const Word*>(bytes) + matrix * shape.rows * shape.columns;
      Word* target =
          reinterpret_cast<Word*>(result.data()) + matrix * shape.columns * shape.padded_rows;
      const int64_t end = std::min(first + band, shape.rows);
      for (int64_t column = 0; column < shape.columns; ++column) {
        for (int64_t row = first; row < end; ++row) {
          target[column * shape.padded_rows + row] = source[row * shape.columns + column];
        }
      }
    };
    const auto grain = static_cast<size_t>(1 + 1024 / std::max<int64_t>(shape.columns, 1));
    environment.parallel_for(
        static_cast<size_t>(shape.matrices * bands), grain, [&](size_t begin, size_t end) {
          for (auto i = static_cast<int64_t>(begin); std::cmp_less(i, end); ++i) {
            transpose_band(i / bands, i % bands * band);
          }
        });
  });
  return result;
}

}  // namespace tenon::cuda
