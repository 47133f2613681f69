// A convolution of channels-last bytes by the integer tiles. A matrix product is a pointwise one.
#pragma once

#include <vector>

#include "common/gemm/grid.hpp"
#include "common/integer/images.hpp"
#include "common/integer/panels.hpp"
#include "common/integer/scaling.hpp"
#include "common/integer/tile.hpp"

namespace tenon::common::integer {

class Product {
 public:
  /// A task computes a *band* of output rows. The tiles read the input where it lies if they can;
  /// else the task first *stages* its rows: padded, unsigned, and as wide as the dot product wants.
  struct Plan {
    Images images;
    gemm::Grid grid;
    std::vector<int32_t> starts;
    std::vector<int32_t> offsets;
    std::vector<int32_t> spill_offsets;
    int64_t staged_size = 0;  ///< for each worker; 0 if nothing is staged
    size_t scratch = 0;
  };

  /// For a node that accept_product takes.
  static double cost(const sdk::Node& node, size_t threads);

  Product(const sdk::Node& node, const sdk::Environment& environment);

  Plan plan(Images images, sdk::ResizeContext& context) const;
  void run(sdk::RunContext& context, const Plan& plan, const Source& source,
           const Destination& destination) const;

 private:
  struct Band;

  int64_t pixel_size() const { return filter_.channels * element_size(panels_.dot()); }
  gemm::Grid divide(const Images& images, size_t threads) const;
  void stage(const Images& images, const gemm::Task& task, const Source& source,
             uint8_t* target) const;
  void add_spills(const Plan& plan, const Strip& strip, int64_t vector, int64_t vectors) const;
  void run_panel(const Plan& plan, const Band& band, int64_t vector, const Block& block) const;

  Filter filter_;
  Runs runs_;
  Panels panels_;
  int64_t lanes_ = vector_lanes();
};

}  // namespace tenon::common::integer
