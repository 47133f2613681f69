// MatMul as a tiled product. A constant matrix on the right is packed.
#include <tenon/sdk/matmul.hpp>

#include "common/gpu/dense/kernels.hpp"
#include "common/gpu/dense/product.hpp"

namespace tenon::gpu {
namespace {

bool packs_b(const sdk::Node& node) {
  return node.input(1).is_constant() && node.input(1).rank() == 2;
}

ProductShape hint_shape(const sdk::Node& node) {
  const sdk::Dims a = node.input(0).hint();
  const sdk::Dims b = node.input(1).hint();
  const sdk::Dims y = node.output(0).hint();
  if (a.empty() || y.empty()) return {1, 1, 1, sdk::product(a)};
  const int64_t columns = b.size() == 1 ? 1 : y.back();
  const int64_t lines = sdk::product(y) / std::max<int64_t>(columns, 1);
  if (b.size() <= 2) return {1, lines, columns, a.back()};
  const int64_t rows = a.size() == 1 ? 1 : a[a.size() - 2];
  return {lines / std::max<int64_t>(rows, 1), rows, columns, a.back()};
}

std::vector<WalkAxis> batch_axes(const sdk::MatMulLayout& layout, const sdk::MatrixBatch& operand) {
  std::vector<WalkAxis> axes(layout.batch_rank);
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = {layout.batch()[i], operand.batch_strides[i]};
  return axes;
}

/// Where all batches share B and A's rows are evenly spaced, they are one taller product.
void merge_batches(Product& product) {
  if (!moving_axes(product.b.strides.batch).empty()) return;
  std::vector<WalkAxis> rows = product.a.strides.batch;
  rows.push_back({product.shape.rows, product.a.strides.outer});
  rows = moving_axes(rows);
  if (rows.size() != 1 || rows[0].size != product.shape.batches * product.shape.rows) return;
  product.shape.batches = 1;
  product.shape.rows = rows[0].size;
  product.a.strides.batch.clear();
  product.a.strides.outer = rows[0].stride;
}

class MatMul : public Launcher {
 public:
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& device) {
    offer.allow_strides(0);
    if (packs_b(node)) {
      offer.will_pack(1);
    } else {
      offer.allow_strides(1);
    }
    offer.set_cost(device.cost(hint_shape(node).flops(), hint_bytes(node)));
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    std::vector<std::string> names;
    list_recipes(names, {}, hint_shape(node), packs_b(node), environment.device<Device>().limits(),
                 effort);
    return names;
  }

  MatMul(const sdk::Node& node, const sdk::Environment& environment)
      : transposes_b_(node.attribute<int64_t>("transpose_b") != 0),
        recipe_(Recipe::of(node, environment).without_winograd()),
        epilogue_(node) {
    if (!packs_b(node)) return;
    const sdk::Dims dims = node.input(1).dims();
    const PackedFactor::Layout layout{1, dims[transposes_b_ ? 0 : 1], dims[transposes_b_ ? 1 : 0],
                                      !transposes_b_};
    packed_b_.emplace(environment, node, 1, layout, recipe_.uses_image);
  }

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::MatMulLayout layout(context.input(0), context.input(1), context.output(0),
                                   transposes_b_);
    const auto& [a, b] = std::tie(layout.a, layout.b);
    Product product{
        {sdk::product(layout.batch()), layout.m, layout.n, layout.k},
        context.input(0).dtype(),
        {Factor::Place::input, 0, {batch_axes(layout, a), a.row_stride, a.column_stride}},
        {Factor::Place::input, 1, {batch_axes(layout, b), b.column_stride, b.row_stride}}};
    if (packed_b_) product.b = Factor::packed(*packed_b_, product.shape.batches);
    merge_batches(product);

    // A vector on the right leaves the output no axis for columns.
    std::optional<int64_t> channel_axis;
    if (context.input(1).rank() > 1) channel_axis = -1;
    Launches launches;
    add_product(launches, context, product, Result(context, epilogue_, channel_axis), recipe_);
    return launches;
  }

 private:
  bool transposes_b_;
  Recipe recipe_;
  Epilogue epilogue_;
  std::optional<PackedFactor> packed_b_;
};

}  // namespace

void add_matmul(const Registry& registry) {
  registry.add_for_floats<MatMul>("MatMul");
}

}  // namespace tenon::gpu
