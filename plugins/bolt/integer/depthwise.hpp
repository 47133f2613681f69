// Depthwise convolution of channels-last bytes.
//
// No dot product helps where each lane has its own input, so a vector of channels is converted to
// floats once, and each tap is then one multiply-add. The sums are integers below 2^24, and exact.
#pragma once

#include "common/gemm/grid.hpp"
#include "common/integer/filter.hpp"
#include "common/integer/images.hpp"
#include "common/integer/scaling.hpp"
#include "common/weight_buffer.hpp"

namespace tenon::bolt {

namespace integer = common::integer;

class IntegerDepthwise {
 public:
  /// A task has a band of output rows and a range of channels.
  struct Plan {
    integer::Images images;
    common::gemm::Grid grid;
    std::vector<int32_t> starts;
    std::vector<int32_t> taps;
    int64_t band_floats = 0;
    size_t scratch = 0;
  };

  static bool suits(const integer::Filter& filter);
  static double cost(const sdk::Node& node, size_t threads);

  IntegerDepthwise(const sdk::Node& node, const sdk::Environment& environment);

  Plan plan(const integer::Images& images, sdk::ResizeContext& context) const;
  void run(sdk::RunContext& context, const Plan& plan, const integer::Source& source,
           const integer::Destination& destination) const;

 private:
  integer::Filter filter_;
  /// [vector][tap][lane], less their zero points.
  common::WeightBuffer<float> weights_;
};

}  // namespace tenon::bolt
