// Transforms the weights for Winograd's algorithm, and builds its three launches.
#include "common/gpu/dense/winograd.hpp"

#include <memory>

namespace tenon::gpu {
namespace {

using Spectrum = std::array<float, 6>;

/// A filter's values at the points that winograd.cl names, divided by the interpolation's factors.
Spectrum evaluate(float first, float middle, float last, int patch) {
  const float ends = first + last;
  if (patch == 2) return {first, (ends + middle) / 2, (ends - middle) / 2, last};
  const float far_ends = first + 4 * last;
  return {first / 4,
          (ends + middle) / -6,
          (ends - middle) / -6,
          (far_ends + 2 * middle) / 24,
          (far_ends - 2 * middle) / 24,
          last};
}

/// Writes [point, filter] for filters `begin` to `end` of `count`. A block of them is gathered
/// first, since the points of one filter lie far apart.
template <class T>
void transform(const T* filters, size_t begin, size_t end, size_t count, int patch, float* target) {
  constexpr size_t block_size = 64;
  const size_t span = patch + 2;
  std::array<std::array<float, block_size>, 36> block;
  for (size_t first = begin; first < end; first += block_size) {
    const size_t size = std::min(block_size, end - first);
    for (size_t i = 0; i < size; ++i) {
      const auto tap = [&](size_t n) { return static_cast<float>(filters[(first + i) * 9 + n]); };
      const auto line = [&](size_t n) { return evaluate(tap(n), tap(n + 1), tap(n + 2), patch); };
      const std::array lines{line(0), line(3), line(6)};
      for (size_t x = 0; x < span; ++x) {
        const Spectrum column = evaluate(lines[0][x], lines[1][x], lines[2][x], patch);
        for (size_t y = 0; y < span; ++y) block[y * span + x][i] = column[y];
      }
    }
    for (size_t point = 0; point < span * span; ++point) {
      std::copy_n(block[point].data(), size, target + point * count + first);
    }
  }
}

}  // namespace

bool suits_winograd(const sdk::Node& node) {
  const sdk::Operand weights = node.input(1);
  if (!weights.is_constant() || weights.rank() != 4) return false;
  const sdk::Window window(node);
  const auto is_plain = [&](size_t axis) {
    return weights.dims()[axis + 2] == 3 && window.stride(axis) == 1 && window.dilation(axis) == 1;
  };
  return node.attribute<int64_t>("group") == 1 && weights.dims()[1] > 0 && is_plain(0) &&
         is_plain(1);
}

ProductShape winograd_shape(sdk::Dims output, int64_t input_channels, int patch) {
  const int64_t patches =
      output[0] * sdk::ceil_div(output[2], patch) * sdk::ceil_div(output[3], patch);
  const int64_t span = patch + 2;
  return {span * span, output[1], sdk::round_up(patches, 4), input_channels};
}

PackedFactor winograd_weights(const sdk::Node& node, const sdk::Environment& environment,
                              const Recipe& recipe) {
  const int patch = recipe.winograd_patch;
  const int64_t span = patch + 2;
  const sdk::Dims dims = node.input(1).dims();
  const size_t count = dims[0] * dims[1];
  const auto spectra = std::make_unique_for_overwrite<float[]>(span * span * count);
  const auto transform_all = [&](const auto* filters) {
    environment.parallel_for(count, 1024, [&](size_t begin, size_t end) {
      transform(filters, begin, end, count, patch, spectra.get());
    });
  };
  if (node.input(1).dtype() == TENON_FLOAT32) {
    transform_all(node.constant<float>(1).data());
  } else if (node.input(1).dtype() == TENON_FLOAT16) {
    transform_all(node.constant<sdk::Float16>(1).data());
  } else {
    transform_all(node.constant<sdk::BFloat16>(1).data());
  }
  return {environment,
          spectra.get(),
          TENON_FLOAT32,
          {span * span, dims[0], dims[1], false},
          recipe.uses_image};
}

Launches winograd_launches(sdk::ResizeContext& context, const Footprint& footprint,
                           const PackedFactor& weights, const Result& result,
                           const Recipe& recipe) {
  const int patch = recipe.winograd_patch;
  const sdk::Tensor input = context.input(0);
  const ProductShape shape = winograd_shape(context.output(0).dims(), input.dim(1), patch);
  const int64_t pitch = shape.columns;
  const size_t before = reserve_floats(context, shape.batches * shape.depth * pitch);
  const size_t after = reserve_floats(context, shape.batches * shape.rows * pitch);
  const auto transform_launch = [&](Source& source, const char* kernel) {
    footprint.add_code(source);
    return Launch(context, source.define("PATCH", patch).file("dense/winograd.cl"), kernel);
  };
  const auto add_geometry = [&](Launch& launch, int64_t channels) {
    const int64_t across = sdk::ceil_div(footprint.axis(0).output, patch);
    const int64_t per_image = across * sdk::ceil_div(footprint.axis(1).output, patch);
    footprint.add_argument(launch);
    launch.integer4(across, per_image, per_image * input.dim(0)).integers({pitch, channels});
    launch.over(channels * pitch);
  };

  Launches launches;
  Launch& first = launches.add(
      transform_launch(dense_source(context).dtype("T", input.dtype()), "winograd_input"));
  add_geometry(first.input(0).scratch(before), shape.depth);

  const Factor spectrum{
      Factor::Place::scratch, before, {{{shape.batches, shape.depth * pitch}}, 1, pitch}};
  add_product(launches, context,
              {shape, TENON_FLOAT32, Factor::packed(weights, shape.batches), spectrum},
              Result(context, after), recipe);

  Source source = dense_source(context);
  result.add_code(source);
  Launch& last = launches.add(transform_launch(source, "winograd_output"));
  add_geometry(last.scratch(after), shape.rows);
  result.add_arguments(last);
  return launches;
}

}  // namespace tenon::gpu
