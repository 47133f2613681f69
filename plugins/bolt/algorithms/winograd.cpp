// Winograd convolution of 3x3 kernels, over strips of tiles whose transforms stay in cache.
//
// A task transforms its strip's input once. Then, for one panel at a time, it makes the products at
// every position and transforms them back.
#include <array>

#include "bolt/algorithms/algorithm.hpp"
#include "bolt/layers/direct_layer.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/planning/split.hpp"
#include "bolt/simd/winograd_tiles.hpp"

namespace tenon::bolt {
namespace {

/// Where a strip's transformed inputs and products lie in scratch memory, in floats.
struct StripLayout {
  TileLayout input;
  int64_t input_block_stride;
  int64_t input_floats;
  TileLayout output;
  int64_t output_block_stride;
  int64_t output_floats;
  /// How a Product reads one position.
  std::vector<Segment> segments;
};

/// Row p evaluates three taps as a polynomial at point p, over that point's Lagrange denominator.
template <size_t span>
constexpr auto weight_transform() {
  constexpr std::array<double, 7> points = {0, 1, -1, 2, -2, 0.5, -0.5};
  std::array<std::array<double, 3>, span> matrix{};
  for (size_t p = 0; p + 1 < span; ++p) {
    double denominator = 1;
    for (size_t q = 0; q + 1 < span; ++q) denominator *= p == q ? 1 : points[p] - points[q];
    matrix[p] = {1 / denominator, points[p] / denominator, points[p] * points[p] / denominator};
  }
  matrix.back() = {0, 0, 1};
  return matrix;
}

/// The products from weights that are transformed once, when they are packed.
template <int64_t rows, int64_t columns>
class StoredProducts {
 public:
  static constexpr TileSize tile_size{rows, columns};
  static constexpr int64_t positions = tile_size.positions();
  static constexpr int64_t span = columns + 2;

  static double nanoseconds(const DirectShape& shape, int64_t tiles, int64_t blocks) {
    return with_streamed_weights(positions * product_nanoseconds(tiles, shape.depth(), blocks),
                                 positions * shape.depth() * blocks);
  }

  StoredProducts(const DirectShape& shape, const FilterView& filter, const sdk::NodeStore& store)
      : shape_(shape),
        weights_(store, sdk::text("winograd ", rows, "x", columns), 1, shape.panels(),
                 positions * shape.depth(),
                 [&](const auto& packed) { transform_kernels(shape, filter, packed); }) {}

  /// [position][block][tile][lane], with an odd number of lines to each position.
  StripLayout layout(int64_t tiles) const {
    const int64_t block = tiles * lanes();
    const int64_t input = sdk::round_up(shape_.input_planes() * block, 16) | 16;
    const int64_t output = sdk::round_up(Panels::most_blocks * block, 16) | 16;
    StripLayout result{{span * input, input, tiles, 0},   block, positions * input,
                       {span * output, output, tiles, 0}, block, positions * output};
    for (int64_t i = 0; i < shape_.input_planes(); ++i) {
      result.segments.push_back({i * block, shape_.block_depth(i)});
    }
    return result;
  }

  void multiply_panel(const StripLayout& layout, int64_t panel, int64_t tiles, const float* inputs,
                      float* outputs) const {
    Product product{.input = inputs,
                    .segments = layout.segments,
                    .pixels = tiles,
                    .blocks = shape_.panels()[panel].size(),
                    .weights = weights_.panel(0, panel),
                    .output_stride = layout.output_block_stride};
    product.output = outputs;
    const int64_t position_floats = shape_.depth() * product.blocks * lanes();
    for (int64_t position = 0; position < positions; ++position) {
      multiply(product);
      product.input += layout.input.column_stride;
      product.weights += position_floats;
      product.output += layout.output.column_stride;
    }
  }

 private:
  static void transform_kernels(const DirectShape& shape, const FilterView& filter,
                                const PanelWeights::Columns& packed) {
    const int64_t depth = shape.depth();
    // A block's channels share cache lines in the packed weights, so they are the inner loop.
    for (int64_t first = 0; first < shape.section.outputs; first += lanes()) {
      const int64_t count = std::min(lanes(), shape.section.outputs - first);
      const PanelWeights::Column column = packed(0, first);
      for (int64_t input = 0; input < shape.section.inputs; ++input) {
        for (int64_t lane = 0; lane < count; ++lane) {
          const float* taps = filter.data + filter.offset(0, first + lane, input, 0, 0);
          transform_kernel(taps, {&column[input] + lane, depth * column.stride});
        }
      }
    }
  }

  static void transform_kernel(const float* taps, PanelWeights::Column to) {
    static constexpr auto vertical = weight_transform<rows + 2>();
    static constexpr auto horizontal = weight_transform<columns + 2>();
    for (int64_t position = 0; const auto& down : vertical) {
      std::array<double, 3> row{};
      for (size_t j = 0; j < 3; ++j) {
        row[j] = down[0] * taps[j] + down[1] * taps[3 + j] + down[2] * taps[6 + j];
      }
      for (const auto& across : horizontal) {
        to[position++] =
            static_cast<float>(across[0] * row[0] + across[1] * row[1] + across[2] * row[2]);
      }
    }
  }

  DirectShape shape_;
  PanelWeights weights_;
};

/// The products of F(4, 3) from weights that keep their size. Where a layer has few tiles,
/// transforming them at each use takes less time than streaming four times as many from memory.
class LeanProducts {
 public:
  static constexpr TileSize tile_size{4, 4};

  static double nanoseconds(const DirectShape& shape, int64_t tiles, int64_t blocks) {
    const int64_t bundles = sdk::ceil_div(tiles, bundle());
    const int64_t steps = shape.section.inputs * blocks;
    return with_streamed_weights(vector_nanoseconds(bundles * steps * (40 * bundle() + 90)),
                                 9 * steps);
  }

  LeanProducts(const DirectShape& shape, const FilterView& filter, const sdk::NodeStore& store)
      : shape_(shape),
        weights_(store, "winograd lean", shape.panels().blocks * shape.section.inputs * 9 * lanes(),
                 [&](float* packed) { interleave_outputs(shape, filter, packed); }) {}

  /// [bundle][block][position][tile][lane]
  StripLayout layout(int64_t tiles) const {
    const int64_t position = bundle() * lanes();
    const int64_t block = 36 * position;
    const int64_t bundles = sdk::ceil_div(tiles, bundle());
    const int64_t input = shape_.input_planes() * block;
    const int64_t output = Panels::most_blocks * block;
    return {{6 * position, position, bundle(), input},  block, bundles * input,
            {6 * position, position, bundle(), output}, block, bundles * output};
  }

  void multiply_panel(const StripLayout& layout, int64_t panel, int64_t tiles, const float* inputs,
                      float* outputs) const {
    const int64_t width = lanes();
    const int64_t channels = shape_.section.inputs;
    const int64_t bundles = sdk::ceil_div(tiles, bundle());
    const Range blocks = shape_.panels()[panel];
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      for (int64_t first = 0; first < channels; first += slice_depth) {
        LeanProduct product{.input = inputs + first / width * layout.input_block_stride,
                            .depth = std::min(slice_depth, channels - first),
                            .weights = weights_.data() + (block * channels + first) * 9 * width,
                            .accumulates = first != 0};
        product.output = outputs + (block - blocks.begin) * layout.output_block_stride;
        product.later = reinterpret_cast<uintptr_t>(product.weights + product.depth * 9 * width);
        product.later_bytes = vector_bytes(9 * product.depth) / bundles;
        for (int64_t i = 0; i < bundles; ++i) {
          multiply_lean(product);
          product.input += layout.input.bundle_stride;
          product.output += layout.output.bundle_stride;
          product.later += static_cast<uintptr_t>(product.later_bytes);
        }
      }
    }
  }

 private:
  /// The input channels whose weights stay in the first-level cache while all tiles use them.
  static constexpr int64_t slice_depth = 32;

  /// [block][k][tap][lane]
  static void interleave_outputs(const DirectShape& shape, const FilterView& filter,
                                 float* packed) {
    const int64_t width = lanes();
    const int64_t steps = shape.section.inputs * 9;
    for (int64_t output = 0; output < shape.section.outputs; ++output) {
      const float* from = filter.data + filter.offset(0, output, 0, 0, 0);
      float* to = packed + output / width * steps * width + output % width;
      for (int64_t step = 0; step < steps; ++step) to[step * width] = from[step];
    }
  }

  static int64_t bundle() { return lean_bundle(has_many_registers(common::vector_target())); }

  DirectShape shape_;
  PackedFloats weights_;
};

/// The shape of the product at one position.
DirectShape position_shape(const Convolution& convolution) {
  return {convolution.channels(), 1, 1, false};
}

template <class Products>
Split split_tiles(const DirectShape& shape, const Conditions& conditions) {
  const TileGrid grid(conditions.geometry, Products::tile_size);
  const int64_t inputs = shape.input_planes();
  const auto pixels = static_cast<double>(grid.size.rows * grid.size.columns);
  const double transform =
      vector_nanoseconds(grid.size.positions() * (4 + grid.size.rows + grid.size.columns));
  const double per_input =
      transform + pixels * access_nanoseconds(inputs * grid.geometry.input_pixels());
  const double access = access_nanoseconds(shape.panels().blocks * grid.geometry.output_pixels());
  const double per_output = transform + pixels * (access + conditions.epilogue_nanoseconds);
  const auto task = [&](int64_t tiles, int64_t blocks) {
    return static_cast<double>(tiles * inputs) * per_input +
           Products::nanoseconds(shape, tiles, blocks) +
           static_cast<double>(tiles * blocks) * per_output;
  };
  // A shorter strip would use its weights too few times to hide their streaming.
  constexpr int64_t shortest_strip = 28;
  const int64_t fitting = conditions.budget / vector_bytes(grid.size.positions() * (inputs + 2));
  return {{1, grid.count(), std::max(fitting, shortest_strip), shape.panels(), task},
          conditions.threads};
}

/// Applies the epilogue's remainder to the pixels of some tiles in one block.
void finish_tiles(const Call& call, const TileGrid& grid, Range tiles, int64_t block_offset,
                  int64_t image_floats) {
  const int64_t row_size = grid.geometry.columns.output;
  for (int64_t tile = tiles.begin; tile < tiles.end;) {
    const int64_t row = tile / grid.across;
    const int64_t end = std::min(tiles.end, (row + 1) * grid.across);
    const int64_t top = row % grid.down * grid.size.rows;
    const int64_t left = tile % grid.across * grid.size.columns;
    const int64_t offset =
        row / grid.down * image_floats + block_offset + (top * row_size + left) * lanes();
    const int64_t across = std::min((end - tile) * grid.size.columns, row_size - left);
    const int64_t down = std::min(grid.size.rows, grid.geometry.rows.output - top);
    call.finisher.apply_remainder(call.context, call.output + offset,
                                  {offset, across * lanes(), down, row_size * lanes()});
    tile = end;
  }
}

template <class Products>
class Winograd : public Algorithm {
 public:
  Winograd(const Convolution& convolution, const FilterView& filter, const sdk::NodeStore& store)
      : shape_(position_shape(convolution)), products_(shape_, filter, store) {}

  Runner plan(const Conditions& conditions, sdk::ResizeContext& context) const override {
    const TileGrid grid(conditions.geometry, Products::tile_size);
    const Split split = split_tiles<Products>(shape_, conditions);
    const StripLayout layout = products_.layout(split.strip_size());
    const WorkerScratch scratch(context, layout.input_floats + layout.output_floats);
    return [=, this](const Call& call) {
      split.run(call.context, [&](const Task& task, size_t worker) {
        float* inputs = scratch.of(call.context, worker);
        float* outputs = inputs + layout.input_floats;
        spread(call, grid, layout, task.positions, inputs);
        for (int64_t panel = task.panels.begin; panel < task.panels.end; ++panel) {
          products_.multiply_panel(layout, panel, task.positions.size(), inputs, outputs);
          collect(call, grid, layout, task.positions, shape_.panels()[panel], outputs);
        }
      });
    };
  }

 private:
  void spread(const Call& call, const TileGrid& grid, const StripLayout& layout, Range tiles,
              float* inputs) const {
    const int64_t plane_floats = grid.geometry.input_pixels() * lanes();
    for (int64_t block = 0; block < shape_.input_planes(); ++block) {
      transform_input({.grid = &grid,
                       .tiles = tiles,
                       .input = call.input + block * plane_floats,
                       .image_stride = shape_.input_planes() * plane_floats,
                       .transformed = inputs + block * layout.input_block_stride,
                       .layout = layout.input});
    }
  }

  void collect(const Call& call, const TileGrid& grid, const StripLayout& layout, Range tiles,
               Range blocks, const float* outputs) const {
    const int64_t plane_floats = grid.geometry.output_pixels() * lanes();
    const int64_t image_floats = shape_.panels().blocks * plane_floats;
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      const int64_t offset = block * plane_floats;
      transform_output(
          {.grid = &grid,
           .tiles = tiles,
           .transformed = outputs + (block - blocks.begin) * layout.output_block_stride,
           .layout = layout.output,
           .output = call.output + offset,
           .addend = call.finisher.residual(call.context, offset),
           .image_stride = image_floats,
           .bias = call.bias + block * lanes(),
           .activation = call.finisher.activation()});
      if (call.finisher.has_remainder()) finish_tiles(call, grid, tiles, offset, image_floats);
    }
  }

  DirectShape shape_;
  Products products_;
};

bool is_dense_3x3(const Convolution& convolution, const Geometry& geometry) {
  const auto is_dense = [](const sdk::WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return convolution.channels().groups == 1 && !convolution.reads_plain_input() &&
         is_dense(geometry.rows) && is_dense(geometry.columns);
}

template <class Products>
constexpr AlgorithmEntry entry_for(const char* name, double growth) {
  const auto nanoseconds = [](const Convolution& convolution, const Conditions& conditions) {
    return split_tiles<Products>(position_shape(convolution), conditions).nanoseconds();
  };
  return {name, is_dense_3x3, nanoseconds, growth, make_algorithm<Winograd<Products>>};
}

}  // namespace

const AlgorithmEntry winograd2_entry = entry_for<StoredProducts<2, 2>>("winograd2", 16.0 / 9);
const AlgorithmEntry winograd2x4_entry = entry_for<StoredProducts<2, 4>>("winograd2x4", 24.0 / 9);
const AlgorithmEntry winograd4_entry = entry_for<StoredProducts<4, 4>>("winograd4", 36.0 / 9);
const AlgorithmEntry winograd6_entry = entry_for<StoredProducts<6, 6>>("winograd6", 64.0 / 9);
const AlgorithmEntry lean_winograd_entry = entry_for<LeanProducts>("winograd4-lean", 1);

}  // namespace tenon::bolt
