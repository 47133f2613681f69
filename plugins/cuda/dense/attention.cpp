// ScaledAttention of 16-bit floats on tensor cores.
#include <tenon/sdk/broadcast.hpp>

#include <algorithm>
#include <array>

#include "cuda/dense/kernels.hpp"
#include "cuda/dense/octets.hpp"
#include "cuda/frame/function.hpp"
#include "cuda/kernels/divisor.hpp"

namespace tenon::cuda {
namespace {

/// The kernel's Problem.
struct AttentionProblem {
  using Strides = std::array<int64_t, 4>;

  std::array<Strides, 4> strides;  ///< of Q, K, V and the mask
  Divisor query_tiles;
  Divisor heads;
  Divisor heads_per_group;
  int32_t queries;
  int32_t keys;
  int32_t least_age;
  int32_t most_age;
  float scale;
  float softcap;
};

class Attention : public gpu::Launcher {
 public:
  static constexpr const char* name = "ScaledAttention-tensor-cores";

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& device) {
    const Hardware& hardware = Device::of(device).hardware();
    if (!is_narrow_float(node.output(0).dtype()))
      return offer.decline("takes float16 and bfloat16");
    if (hardware.capability < 80) return offer.decline("needs compute capability 8.0");
    for (const sdk::Dims dims : {node.input(0).dims(), node.input(2).dims()}) {
      if (dims.empty() || dims[3] < 1 || dims[3] > most_size ||
          shared_bytes(dims[3]) > hardware.shared_bytes) {
        return offer.decline("takes heads of a known size that fits in shared memory, up to ",
                             most_size);
      }
    }
    for (size_t i = 0; i <= mask_input; ++i) {
      if (node.has_input(i)) offer.allow_strides(i);
    }
  }

  explicit Attention(const sdk::Node& node)
      : scale_(node.attribute<float>("scale")),
        softcap_(node.attribute<float>("softcap")),
        is_causal_(node.attribute<bool>("causal")),
        window_(node.attribute<int64_t>("window")) {}

  gpu::Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor q = context.input(0);
    const int64_t value_size = context.input(2).dim(3);
    const int64_t size = std::max(q.dim(3), value_size);
    const bool has_mask = context.has_input(mask_input);
    gpu::Source source = with_octets(gpu::wide_source(), q.dtype());
    source.define("KEY_SIZE", q.dim(3)).define("VALUE_SIZE", value_size);
    source.define("HAS_MASK", has_mask).define("HAS_SOFTCAP", softcap_ > 0);
    source.dtype("MASK", has_mask ? context.input(mask_input).dtype() : TENON_FLOAT32);
    source.define("HIDES_BY_AGE", is_causal_ || window_ > 0);
    source.define("RESIDENTS", size <= 64 ? 3 : 1);

    gpu::Launch launch(context, source.file("dense/attention.cu", embedded_file), "attention");
    launch.input(0).input(1).input(2).input(mask_input).output(0).value(problem_of(context));
    launch.in_groups({q.dim(0) * q.dim(1) * sdk::ceil_div(q.dim(2), tile)}, {128});
    launch.function<Function>().set_shared_bytes(shared_bytes(size));
    return launch;
  }

 private:
  static constexpr size_t mask_input = 3;
  static constexpr int64_t tile = 64;
  static constexpr int64_t most_size = 256;

  static int64_t shared_bytes(int64_t size) {
    return 5 * tile * (sdk::round_up(size, 16) * 2 + 16);
  }

  AttentionProblem problem_of(const sdk::ResizeContext& context) const {
    const sdk::Tensor q = context.input(0);
    const sdk::Tensor k = context.input(1);
    // No key is this far from a query, and the kernel can add two such numbers.
    const int32_t far = gpu::narrow(2 * (q.dim(2) + k.dim(2))) / 2;
    AttentionProblem problem{
        .query_tiles = Divisor(sdk::ceil_div(q.dim(2), tile)),
        .heads = Divisor(q.dim(1)),
        .heads_per_group = Divisor(q.dim(1) / k.dim(1)),
        .queries = gpu::narrow(q.dim(2)),
        .keys = gpu::narrow(k.dim(2)),
        .least_age = is_causal_ ? 0 : -far,
        .most_age = window_ > 0 && window_ < far ? gpu::narrow(window_ - 1) : far,
        .scale = scale_,
        .softcap = softcap_};
    for (size_t i = 0; i <= mask_input; ++i) {
      if (!context.has_input(i)) continue;
      std::copy_n(sdk::broadcast_strides(context.input(i), 4).begin(), 4,
                  problem.strides[i].begin());
    }
    return problem;
  }

  float scale_;
  float softcap_;
  bool is_causal_;
  int64_t window_;
};

}  // namespace

void add_dense_attention(const gpu::Registry& registry) {
  registry.add<Attention>("ScaledAttention", TENON_DTYPE_ANY, TENON_FORMAT_PLAIN, dense_priority);
}

}  // namespace tenon::cuda
