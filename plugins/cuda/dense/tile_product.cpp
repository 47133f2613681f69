// Packs weights for tile_product.cu, and puts its launch together.
#include "cuda/dense/tile_product.hpp"

#include <bit>
#include <cstring>

#include "cuda/frame/function.hpp"
#include "cuda/kernels/divisor.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t narrow_bytes = 2;

/// The kernel's Problem.
struct ProductProblem {
  int32_t rows;
  int32_t columns;
  int32_t packed_columns;
  int32_t steps;
  int32_t split_shift;
  int32_t ring_bytes;
  int32_t prefetches_weights;
  Divisor column_tiles;
  int32_t run;
  Divisor run_octets{1};
  Divisor kernel_width{1};
  int32_t kernel_height;
  Divisor output_width{1};
  Divisor output_height{1};
  int32_t width;
  int32_t height;
  int32_t pixel_pitch;
  int32_t stride_x;
  int32_t stride_y;
  int32_t dilation_x;
  int32_t dilation_y;
  int32_t pad_x;
  int32_t pad_y;

  void set_windows(const Windows& windows) {
    const auto& [y, x, pitch] = windows;
    // The offset of a window's last tap from its first.
    gpu::narrow(gpu::narrow((y.span() - 1) * x.input + x.span()) * pitch);
    run_octets = Divisor(sdk::ceil_div(run, octet));
    kernel_width = Divisor(x.kernel);
    kernel_height = gpu::narrow(y.kernel);
    output_width = Divisor(x.output);
    output_height = Divisor(y.output);
    width = gpu::narrow(x.input);
    height = gpu::narrow(y.input);
    pixel_pitch = gpu::narrow(pitch);
    stride_x = gpu::narrow(x.stride);
    stride_y = gpu::narrow(y.stride);
    dilation_x = gpu::narrow(x.dilation);
    dilation_y = gpu::narrow(y.dilation);
    pad_x = gpu::narrow(x.pad_begin);
    pad_y = gpu::narrow(y.pad_begin);
  }
};

int64_t packed_columns_of(const TileProduct::Layout& layout) {
  return sdk::round_up(layout.columns, Tiling::column_multiple);
}

/// The hardware gives a thread columns 8j + 2q and 8j + 2q + 1 of every 32, for j below 4. With j
/// and q exchanged, they stand for the result's columns 8q to 8q + 7.
int64_t packed_place(int64_t column) {
  return (column & ~int64_t{0b11110}) | (column & 0b11000) >> 2 | (column & 0b00110) << 2;
}

/// As [step][packed column][swizzled octet].
void pack_column(std::byte* packed, const std::byte* weights, const TileProduct::Layout& layout,
                 int64_t column) {
  const int64_t place = packed_place(column);
  int64_t number = 0;
  for (int64_t tap = 0; tap < layout.taps; ++tap) {
    const std::byte* run = weights + (column * layout.taps + tap) * layout.run * narrow_bytes;
    for (int64_t first = 0; first < layout.run; first += octet, ++number) {
      const int64_t row = number / 8 * packed_columns_of(layout) + place;
      std::memcpy(packed + (row * 8 + (number ^ place) % 8) * octet * narrow_bytes,
                  run + first * narrow_bytes,
                  static_cast<size_t>(std::min(layout.run - first, octet) * narrow_bytes));
    }
  }
}

/// wgmma names each of its sums, so its text follows the tile's width.
gpu::Source wgmma_source(int64_t columns) {
  const int64_t count = columns / 2;
  std::string registers;
  std::string sums;
  for (int64_t i = 0; i < count; ++i) {
    registers += sdk::text(i == 0 ? "%" : ", %", i);
    sums += sdk::text(i == 0 ? "" : ", ", "\"+f\"(sums[", i, "])");
  }
  gpu::Source source = gpu::wide_source();
  source.define("WGMMA_SHAPE", sdk::text("\"m64n", columns, "k16\""));
  source.define("WGMMA_REGISTERS",
                sdk::text("\"{", registers, "}, %", count, ", %", count + 1, "\""));
  source.define("WGMMA_SUMS(sums)", sums);
  return source;
}

Tiling choose_tiling(const sdk::ResizeContext& context, const ProductShape& shape,
                     const Recipe& recipe) {
  if (!recipe.tiling || !recipe.is_meant_for(context.output(0))) {
    return rank_tilings(shape, context.device<Device>().hardware()).front();
  }
  Tiling tiling = *recipe.tiling;
  while (tiling.splits > shape.steps()) tiling.splits /= 2;
  return tiling;
}

}  // namespace

bool TileProduct::suits(const Device& device, tenon_dtype dtype, const Layout& layout) {
  const auto is_countable = [](int64_t size) { return size > 0 && size < (1 << 24); };
  return device.hardware().capability == 90 && is_narrow_float(dtype) &&
         layout.columns % octet == 0 && is_countable(layout.columns) &&
         is_countable(layout.shape(1).depth);
}

TileProduct::TileProduct(const sdk::Environment& environment, std::span<const std::byte> weights,
                         const Layout& layout)
    : layout_(layout) {
  const int64_t depth = layout.shape(1).steps() * Tiling::step_depth;
  std::vector<std::byte> packed(
      static_cast<size_t>(packed_columns_of(layout) * depth * narrow_bytes));
  environment.parallel_for(static_cast<size_t>(layout.columns), 64, [&](size_t begin, size_t end) {
    for (size_t column = begin; column < end; ++column) {
      pack_column(packed.data(), weights.data(), layout, static_cast<int64_t>(column));
    }
  });
  weights_ = environment.device<Device>().upload(packed);
}

gpu::Launch TileProduct::launch(sdk::ResizeContext& context, const Left& left,
                                const OctetExpression& epilogue, const Recipe& recipe) const {
  const sdk::Tensor output = context.output(0);
  const ProductShape shape = layout_.shape(output.count() / layout_.columns);
  const Tiling tiling = choose_tiling(context, shape, recipe);
  const int64_t blocks = shape.tiles(tiling) * tiling.splits;
  ProductProblem problem{
      .rows = gpu::narrow(shape.rows),
      .columns = gpu::narrow(shape.columns),
      .packed_columns = gpu::narrow(packed_columns_of(layout_)),
      .steps = gpu::narrow(shape.steps()),
      .split_shift = std::countr_zero(static_cast<uint64_t>(tiling.splits)),
      .ring_bytes = gpu::narrow(ring_bytes(tiling, shape)),
      .prefetches_weights = blocks <= 2 * context.device<Device>().limits().compute_units,
      .column_tiles = Divisor(sdk::ceil_div(shape.columns, tiling.columns)),
      .run = gpu::narrow(layout_.run)};
  if (left.windows) problem.set_windows(*left.windows);

  gpu::Source source = with_octets(wgmma_source(tiling.columns), output.dtype());
  source.define("ROWS", tiling.rows).define("COLUMNS", tiling.columns);
  source.define("STAGES", tiling.stages).define("IS_SPLIT", tiling.splits > 1);
  source.define("RESIDENTS", resident_blocks(tiling));
  source.define("HAS_WINDOWS", left.windows.has_value());
  source.define("RUNS_OVERLAP", left.windows && left.windows->pixel_pitch < layout_.run);
  source.append(epilogue.code()).file("dense/tile_product.cu", embedded_file);

  gpu::Launch launch(context, source, "tile_product");
  left.scratch ? launch.scratch(*left.scratch) : launch.input(0);
  epilogue.add_arguments(launch.buffer(weights_).output(0).value(problem));
  launch.in_groups({shape.tiles(tiling), 1, tiling.splits}, {tiling.threads()});
  launch.function<Function>()
      .set_shared_bytes(problem.ring_bytes + tiling.inbox_bytes())
      .set_cluster({1, 1, tiling.splits});
  context.set_algorithm(tiling.name());
  return launch;
}

}  // namespace tenon::cuda
