// Winograd's F(4x4, 3x3) on bytes, with exactly the sums of the direct convolution.
//
// A tile of 4x4 outputs takes 36 multiplications for each pair of channels, and not 144. The
// transforms are scaled until they are whole numbers. Inputs and weights then fit int16, and the
// result is 576 times the sum, modulo 2^32. Since 576 is 9 * 64 and 9 has an inverse there, the
// sum is known modulo 2^26, which is enough where the weights keep it below 2^25 in size.
#pragma once

#include <vector>

#include "common/gemm/grid.hpp"
#include "common/integer/filter.hpp"
#include "common/integer/images.hpp"
#include "common/integer/scaling.hpp"
#include "common/integer/tile.hpp"
#include "common/weight_buffer.hpp"

namespace tenon::bolt {

namespace integer = common::integer;

class IntegerWinograd {
 public:
  /// The grid's rows are the tiles of all images.
  struct Plan {
    integer::Images images;
    int64_t tiles_down;
    int64_t tiles_across;
    common::gemm::Grid grid;
    std::vector<int32_t> starts;
    std::vector<int32_t> offsets;
    /// From one of the 36 points to the next, in elements.
    int64_t input_stride = 0;
    int64_t sums_stride = 0;
    size_t scratch = 0;
    int64_t worker_size = 0;
  };

  /// Whether it is exact for a node's weights, and faster at the hint shape.
  static bool suits(const sdk::NodeStore& store);

  IntegerWinograd(const sdk::Node& node, const sdk::Environment& environment);

  Plan plan(const integer::Images& images, sdk::ResizeContext& context) const;
  void run(sdk::RunContext& context, const Plan& plan, const integer::Source& source,
           const integer::Destination& destination) const;

 private:
  struct Buffers;

  void transform_inputs(const Plan& plan, common::gemm::Range tiles, const integer::Source& source,
                        const Buffers& buffers) const;
  void multiply(const Plan& plan, int64_t tiles, common::gemm::Range columns,
                const Buffers& buffers) const;

  integer::Filter filter_;
  integer::Dot dot_;
  common::WeightBuffer<int16_t> weights_;
};

}  // namespace tenon::bolt
