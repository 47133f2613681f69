// Chooses how each factor is read, and builds the launches of a tiled product.
#include "common/gpu/dense/product.hpp"

#include <algorithm>
#include <limits>

#include "common/gpu/frame/window.hpp"

namespace tenon::gpu {
namespace {

using sdk::ceil_div;

/// A factor as product.cl sees it.
class Side {
 public:
  Side(const sdk::ResizeContext& context, const Factor& factor, int64_t size, int64_t depth)
      : factor_(&factor), axes_(moving_axes(factor.strides.batch)), size_(size), depth_(depth) {
    is_aligned_ = factor.place != Factor::Place::input || context.input(factor.which).is_dense();
  }

  size_t axis_count() const { return axes_.size(); }

  void add_code(Source& source, std::string_view letter, int width) const {
    source.define(sdk::text(letter, "_READING"), reading());
    source.define(sdk::text(letter, "_WIDTH"), width);
    source.define("OWN(name)", sdk::text(letter, "_##name")).file("dense/factor.cl");
  }

  void add_arguments(Launch& launch, size_t axis_count) const {
    if (factor_->packing != nullptr) {
      launch.buffer(factor_->packing->memory());
      if (!factor_->packing->is_image()) launch.value(uint64_t{0});
    } else if (factor_->place == Factor::Place::scratch) {
      launch.scratch(factor_->which);
    } else {
      launch.input(factor_->which);
    }
    std::vector<int32_t> matrix;
    for (size_t i = 0; i < axis_count; ++i) {
      const WalkAxis axis = i < axes_.size() ? axes_[i] : WalkAxis{1, 0};
      matrix.insert(matrix.end(), {narrow(axis.span), narrow(axis.size), narrow(axis.stride), 0});
    }
    const int64_t panel_stride = factor_->packing == nullptr ? 0 : depth_ * PackedFactor::panel;
    matrix.insert(matrix.end(), {narrow(size_), narrow(factor_->strides.outer),
                                 narrow(factor_->strides.depth), narrow(panel_stride)});
    launch.structure(matrix);
  }

 private:
  std::string_view reading() const {
    if (factor_->packing != nullptr) return factor_->packing->is_image() ? "IMAGE" : "PANELS";
    if (factor_->place == Factor::Place::windows) return "WINDOWS";
    const MatrixStrides& strides = factor_->strides;
    if (strides.depth == 1) return is_aligned_ && depth_ % 4 == 0 ? "DEEP_ALIGNED" : "DEEP";
    return is_aligned_ && strides.outer == 1 && size_ % 4 == 0 ? "ACROSS_ALIGNED" : "ACROSS";
  }

  const Factor* factor_;
  std::vector<WalkAxis> axes_;
  int64_t size_;
  int64_t depth_;
  bool is_aligned_;  ///< dense, from an address that suits a quad
};

/// The depth of one split: whole steps, and enough of them to keep the shares' memory modest.
int64_t split_share(const ProductShape& shape, const Tiling& tiling) {
  constexpr int64_t most_partial_sums = 1 << 24;
  const int64_t count = std::max<int64_t>(shape.batches * shape.rows * shape.columns, 1);
  const int64_t splits = std::clamp<int64_t>(most_partial_sums / count, 1, tiling.splits);
  return sdk::round_up(ceil_div(std::max<int64_t>(shape.depth, 1), splits), tiling.tile.depth);
}

Source product_source(const sdk::ResizeContext& context, const Product& product,
                      const Result& result, const Tile& tile, const Side& a, const Side& b,
                      size_t axis_count) {
  Source source = dense_source(context);
  result.add_code(source);
  if (product.footprint != nullptr) product.footprint->add_code(source);
  source.dtype("T", product.dtype).define("PANEL", PackedFactor::panel);
  source.define("ROWS", tile.rows).define("COLUMNS", tile.columns).define("DEPTH", tile.depth);
  source.define("ROW_QUADS", tile.item_rows / 4).define("COLUMN_QUADS", tile.item_columns / 4);
  source.define("SLICES", tile.slices).define("BATCH_AXES", static_cast<int64_t>(axis_count));
  source.define("STORES_QUADS", product.shape.columns % 4 == 0 ? 1 : 0);
  source.define("COLUMNS_ARE_CHANNELS", result.columns_are_channels() ? 1 : 0);
  source.file("dense/matrix.cl");
  a.add_code(source, "a", tile.rows);
  b.add_code(source, "b", tile.columns);
  return source.file("dense/product.cl");
}

Launch join_splits(const sdk::ResizeContext& context, const Product& product, const Result& result,
                   size_t shares, int64_t splits) {
  const ProductShape& shape = product.shape;
  const int64_t count = shape.batches * shape.rows * shape.columns;
  Source source = dense_source(context);
  result.add_code(source);
  Launch launch(context, source.file("dense/join_splits.cl"), "join_splits");
  launch.scratch(shares).integers({splits, count}).over(count);
  if (result.columns_are_channels()) {
    launch.integers({1, shape.columns});
  } else {
    launch.integers({shape.columns, product.groups * shape.rows});
  }
  result.add_arguments(launch);
  return launch;
}

/// False if the compiled kernel cannot have the tile's work-items.
bool try_tiling(Launches& launches, sdk::ResizeContext& context, const Product& product,
                const Result& result, Tiling& tiling) {
  const ProductShape& shape = product.shape;
  const Tile& tile = tiling.tile;
  const int64_t share = split_share(shape, tiling);
  const int64_t splits = tiling.splits = std::max<int64_t>(ceil_div(shape.depth, share), 1);
  const size_t shares = reserve_floats(
      context, splits == 1 ? 0 : splits * shape.batches * shape.rows * shape.columns);
  const Result target = splits == 1 ? result : Result(context, shares);

  const Side a(context, product.a, shape.rows, shape.depth);
  const Side b(context, product.b, shape.columns, shape.depth);
  const size_t axis_count = std::max({a.axis_count(), b.axis_count(), size_t{1}});
  Launch launch(context, product_source(context, product, target, tile, a, b, axis_count),
                "product");
  if (launch.group_limit() < tile.items()) return false;
  a.add_arguments(launch, axis_count);
  b.add_arguments(launch, axis_count);
  launch.integers({shape.depth, share, shape.batches, product.groups});
  if (product.footprint != nullptr) product.footprint->add_argument(launch);
  target.add_arguments(launch);
  const int64_t tiles = ceil_div(shape.rows, tile.rows) * ceil_div(shape.columns, tile.columns);
  launch.in_groups({tiles * shape.batches * splits}, {tile.items()});
  launches.add(std::move(launch));
  if (splits > 1) launches.add(join_splits(context, product, result, shares, splits));
  return true;
}

}  // namespace

Footprint::Footprint(std::vector<sdk::WindowAxis> axes)
    : is_volume_(axes.size() == 3), axes_(std::move(axes)) {
  std::reverse(axes_.begin(), axes_.end());
  axes_.resize(3);
  require_narrow_window(axes_);
  // A window's corner has an offset even where it lies in the padding.
  int64_t padded_pixels = 1;
  for (const sdk::WindowAxis& axis : axes_) {
    padded_pixels = narrow(padded_pixels * (axis.input + axis.pad_begin + axis.pad_end));
  }
}

bool Footprint::is_pointwise() const {
  return std::all_of(axes_.begin(), axes_.end(), [](const sdk::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
  });
}

void Footprint::add_code(Source& source) const {
  for (size_t i = 0; i < axes_.size(); ++i) {
    const std::string_view letter = std::string_view("XYZ").substr(i, 1);
    source.define(sdk::text("KERNEL_", letter), axes_[i].kernel);
    source.define(sdk::text("STRIDE_", letter), axes_[i].stride);
    source.define(sdk::text("DILATION_", letter), axes_[i].dilation);
  }
  source.define("IS_VOLUME", is_volume_ ? 1 : 0).file("dense/window.cl");
}

void Footprint::add_argument(Launch& launch) const {
  std::vector<int32_t> window;
  const auto add = [&](int64_t sdk::WindowAxis::* member, int64_t last) {
    for (const sdk::WindowAxis& axis : axes_) window.push_back(narrow(axis.*member));
    window.push_back(narrow(last));
  };
  add(&sdk::WindowAxis::input, input_pixels());
  add(&sdk::WindowAxis::output, output_pixels());
  add(&sdk::WindowAxis::pad_begin, 0);
  launch.structure(window);
}

Result::Result(const sdk::ResizeContext& context, const Epilogue& epilogue,
               std::optional<int64_t> channel_axis, std::optional<size_t> bias)
    : dtype_(context.output(0).dtype()),
      splice_(epilogue.splice(context, channel_axis)),
      columns_are_channels_(channel_axis == -1) {
  if (bias && context.has_input(*bias)) bias_input_ = bias;
}

Result::Result(const sdk::ResizeContext& context, size_t scratch_offset)
    : dtype_(TENON_FLOAT32),
      splice_(Epilogue({{TENON_OP_RESULT, TENON_FLOAT32, {-1, -1, -1}, {}}}).splice(context)),
      scratch_offset_(scratch_offset) {}

void Result::add_code(Source& source) const {
  source.append(splice_.code()).dtype("Y", dtype_).define("HAS_BIAS", bias_input_ ? 1 : 0);
  source.file("dense/result.cl");
}

void Result::add_arguments(Launch& launch) const {
  if (scratch_offset_) {
    launch.scratch(*scratch_offset_);
  } else {
    launch.output(0);
  }
  if (bias_input_) {
    launch.input(*bias_input_);
  } else {
    launch.absent();
  }
  splice_.add_arguments(launch);
}

void add_product(Launches& launches, sdk::ResizeContext& context, const Product& product,
                 const Result& result, Recipe recipe) {
  const Limits& limits = context.device<Device>().limits();
  const PackedFactor* packing =
      product.a.packing != nullptr ? product.a.packing : product.b.packing;
  recipe.uses_image = packing != nullptr && packing->is_image();
  int too_many_items = std::numeric_limits<int>::max();
  for (Tiling& tiling :
       recipe.tiling ? std::vector{*recipe.tiling} : rank_tilings(product.shape, limits)) {
    if (!tiling.tile.fits(limits) || tiling.tile.items() >= too_many_items) continue;
    if (try_tiling(launches, context, product, result, tiling)) {
      recipe.tiling = tiling;
      return context.set_algorithm(recipe.name());
    }
    too_many_items = tiling.tile.items();
  }
  sdk::fail(TENON_ERROR_UNSUPPORTED, "the device cannot run the tile ", recipe.name());
}

Source dense_source(const sdk::Environment& environment) {
  const bool is_gpu = environment.device<Device>().limits().is_gpu;
  return Source().define("UNROLLED", is_gpu ? R"(_Pragma("unroll"))" : R"(_Pragma("unroll 1"))");
}

size_t reserve_floats(sdk::ResizeContext& context, int64_t count) {
  return context.reserve_scratch(static_cast<size_t>(narrow(count)) * sizeof(float));
}

}  // namespace tenon::gpu
