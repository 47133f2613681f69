// MatMul: as Tenon's own product where B is a constant matrix, or through cuBLASLt.
#include "cuda/dense/cublaslt.hpp"
#include "cuda/dense/kernels.hpp"
#include "cuda/dense/tile_product.hpp"
#include "cuda/dense/weights.hpp"

namespace tenon::cuda {
namespace {

class MatMul : public LibraryCaller {
 public:
  static constexpr const char* name = "MatMul-dense";
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& base) {
    const Device& device = Device::of(base);
    if (device.wants_portable()) return offer.decline("the options ask for the portable kernel");
    if (!has_octets(node.output(0).dtype())) {
      return offer.decline("takes float32, float16 and bfloat16");
    }
    if (own_layout(node, device)) return offer.will_pack(1);
    if (device.algorithm().empty() && is_tiny(node)) {
      return offer.decline("the product is too small to be worth loading cuBLASLt");
    }
    if (!cublaslt_library().is_installed()) {
      offer.decline(cublaslt_library().file(), " was not found");
    }
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    // Below this cuBLASLt does not win, and it takes long to load.
    constexpr double least_library_flops = 1e9;
    const Device& device = environment.device<Device>();
    std::vector<std::string> names;
    if (!device.algorithm().empty()) return names;
    if (const auto layout = own_layout(node, device)) {
      const ProductShape shape = hint_shape(node, *layout);
      list_tilings(names, shape, device.hardware(), effort);
      if (effort == TENON_TUNE_FAST && shape.flops() < least_library_flops) return names;
    }
    if (cublaslt_library().is_installed()) list_library_choices(names, effort);
    return names;
  }

  MatMul(const sdk::Node& node, const sdk::Environment& environment)
      : transposes_b_(node.attribute<bool>("transpose_b")),
        recipe_(node, environment.device<Device>()),
        epilogue_(node.expression().begin(), node.expression().end()) {
    const Device& device = environment.device<Device>();
    const auto layout = own_layout(node, device);
    if (!layout) return;
    if (recipe_.library || (!recipe_.tiling && is_for_library(hint_shape(node, *layout)))) {
      library_weights_ = device.upload(node.constant_bytes(1));
    } else if (transposes_b_) {
      product_.emplace(environment, node.constant_bytes(1), *layout);
    } else {
      product_.emplace(environment,
                       transposed_weights(environment, node, 1, {1, layout->run, layout->columns}),
                       *layout);
    }
  }

  LibraryCall resize(sdk::ResizeContext& context) const {
    if (product_) {
      return {.before =
                  product_->launch(context, {}, OctetExpression(epilogue_, context, -1), recipe_)};
    }
    // A vector on the right leaves the output no axis for columns.
    const auto channel_axis =
        context.input(1).rank() > 1 ? std::optional<int64_t>(-1) : std::nullopt;
    return cublaslt_matmul(context, transposes_b_, library_weights_.get(),
                           Fusion(epilogue_, std::nullopt, channel_axis),
                           recipe_.library.value_or(LibraryChoice()));
  }

 private:
  /// None unless Tenon's own product can run the node.
  static std::optional<TileProduct::Layout> own_layout(const sdk::Node& node,
                                                       const Device& device) {
    const sdk::Operand b = node.input(1);
    if (!b.is_constant() || b.rank() != 2) return std::nullopt;
    const size_t depth_axis = node.attribute<bool>("transpose_b") ? 1 : 0;
    const TileProduct::Layout layout{b.dims()[1 - depth_axis], 1, b.dims()[depth_axis]};
    if (layout.run % octet != 0 || !TileProduct::suits(device, b.dtype(), layout))
      return std::nullopt;
    return layout;
  }

  static ProductShape hint_shape(const sdk::Node& node, const TileProduct::Layout& layout) {
    return layout.shape(sdk::product(node.output(0).hint()) / layout.columns);
  }

  /// Whether any kernel would take about as long as its launch.
  static bool is_tiny(const sdk::Node& node) {
    const sdk::Dims a = node.input(0).hint();
    const auto results = static_cast<double>(sdk::product(node.output(0).hint()));
    return a.empty() || 2 * results * static_cast<double>(a.back()) < 1e7;
  }

  /// The library is the faster where arithmetic decides.
  static bool is_for_library(const ProductShape& shape) {
    return shape.flops() >= 8e9 && shape.depth >= 512 && cublaslt_library().is_installed();
  }

  bool transposes_b_;
  Recipe recipe_;
  std::vector<tenon_instruction> epilogue_;
  gpu::Memory library_weights_;
  std::optional<TileProduct> product_;
};

}  // namespace

void add_dense_matmul(const gpu::Registry& registry) {
  registry.add<MatMul>("MatMul", TENON_DTYPE_ANY, TENON_FORMAT_PLAIN, dense_priority);
}

}  // namespace tenon::cuda
