// Global pools: the mean, sum or maximum of each channel.
#include <limits>

#include "bolt/kernels/kernels.hpp"
#include "bolt/layers/global_pool.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/simd/runs.hpp"

namespace tenon::bolt {
namespace {

class GlobalPool {
 public:
  static constexpr const char* name = "global-pool";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!is_global_pool(node)) return offer.decline("reduces all spatial axes and no other");
    const auto kind = node.attribute<std::string>("kind");
    if (kind != "mean" && kind != "sum" && kind != "max") {
      return offer.decline("takes a mean, a sum or a maximum");
    }
    offer.set_input_format(0, blocked_format());
    offer.set_cost(common::estimate_cost(0, common::hint_bytes(node.input(0), blocked_format()),
                                         offer.thread_count()));
  }

  explicit GlobalPool(const sdk::Node& node)
      : kind_(node.choice<Kind>("kind", {"mean", "sum", "max"})) {}

  void run(sdk::RunContext& context) const {
    const sdk::Tensor input = context.input(0);
    const int64_t width = lanes();
    const int64_t blocks = block_count(input.dim(1));
    const int64_t pixels = sdk::product(input.dims().subspan(2));
    float* output = context.output(0).data<float>();
    const size_t grain = common::grain_for(vector_nanoseconds(4 * pixels + 40));
    const auto planes = static_cast<size_t>(input.dim(0) * blocks);
    context.parallel_for(planes, grain, [&](size_t begin, size_t end) {
      for (auto plane = static_cast<int64_t>(begin); plane < static_cast<int64_t>(end); ++plane) {
        float* result = output + plane * width;
        reduce(input.data<float>() + plane * pixels * width, pixels, result);
        // Of no pixels, the mean and the maximum are not zero.
        const int64_t used = std::min(width, input.dim(1) - plane % blocks * width);
        std::fill(result + used, result + width, 0.0F);
      }
    });
  }

 private:
  enum class Kind : uint8_t { mean, sum, max };

  void reduce(const float* plane, int64_t pixels, float* result) const {
    const int64_t width = lanes();
    if (kind_ == Kind::max) {
      std::fill_n(result, width, -std::numeric_limits<float>::infinity());
      return fold_pixels(Fold::max, plane, pixels, result);
    }
    // Summing in pieces keeps the rounding error of a large plane small.
    constexpr int64_t piece = 1024;
    const float factor = kind_ == Kind::mean ? 1 / static_cast<float>(pixels) : 1;
    std::fill_n(result, width, 0.0F);
    int64_t done = 0;
    do {
      std::array<float, 16> sums{};
      fold_pixels(Fold::sum, plane + done * width, std::min(piece, pixels - done), sums.data());
      add_scaled(sums.data(), 1, factor, result);
      done += piece;
    } while (done < pixels);
  }

  Kind kind_;
};

}  // namespace

void add_reduce_kernel(sdk::Backend& backend) {
  backend.add_kernel<GlobalPool>("Reduce", TENON_FLOAT32, blocked_format());
}

}  // namespace tenon::bolt
