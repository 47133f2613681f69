// Runs a Program over any range of an output, in blocks that stay in the first-level cache.
#pragma once

#include <tenon/sdk/context.hpp>

#include <vector>

#include "common/expression/program.hpp"
#include "common/expression/walk.hpp"

namespace tenon::common {

/// `rows` runs of `count` elements. Positions count the output's elements as they lie in memory.
struct Piece {
  int64_t begin = 0;
  int64_t count = 0;
  int64_t rows = 1;
  /// From one row to the next: in the output, and in the memory that holds the piece.
  int64_t row_stride = 0;
  int64_t data_stride = row_stride;
};

/// A program's sources bound to one set of shapes.
class Evaluator {
 public:
  Evaluator() = default;
  /// `dims` and `format` are the output's. Inputs are plain or in that format.
  Evaluator(const Program& program, const sdk::Operands& operands, sdk::Dims dims,
            tenon_format format);

  /// Computes a piece into `data`, where TENON_OP_RESULT is read too, and zeroes its padding lanes.
  /// `program` is the constructor's. Allocates nothing; many threads may call it at once.
  void run(const Program& program, const sdk::Operands& operands, std::byte* data,
           const Piece& piece) const;

 private:
  struct Frame;

  void run_row(const Program& program, Frame& frame, std::byte* data, int64_t begin,
               int64_t count) const;
  void run_steps(const Program& program, Frame& frame, std::byte* data, size_t count) const;
  void zero_padding(std::byte* data, int64_t element_size, int64_t begin, int64_t count) const;

  /// One for each source but the result.
  std::vector<Walk> walks_;
  /// No block crosses a multiple of this; zero if there is no such limit.
  int64_t stretch_ = 0;
  int64_t block_ = 0;
  size_t buffer_bytes_ = 0;

  /// Of a blocked output. `used_lanes` is that of the last block, or zero if it has no padding.
  int64_t lanes_ = 0;
  int64_t used_lanes_ = 0;
  int64_t plane_size_ = 0;
  int64_t image_size_ = 0;
};

}  // namespace tenon::common
