// Raster: each region goes to the kernel that moves it in the widest accesses.
#include <algorithm>
#include <bit>
#include <numeric>

#include "common/gpu/kernels/copy.hpp"
#include "cuda/kernels/kernels.hpp"
#include "cuda/kernels/regions.hpp"

namespace tenon::cuda {
namespace {

using Regions = std::span<const tenon_region>;

/// As steps.cu has it.
struct StepAxis {
  explicit StepAxis(const tenon_region_axis& axis)
      : size(axis.size), source_stride(axis.source_stride), target_stride(axis.target_stride) {}

  Divisor size;
  int64_t source_stride;
  int64_t target_stride;
};

int64_t volume_of(std::span<const tenon_region_axis> axes) {
  int64_t count = 1;
  for (const tenon_region_axis& axis : axes) count *= axis.size;
  return count;
}

int64_t element_bytes(const sdk::ResizeContext& context) {
  return static_cast<int64_t>(sdk::byte_size(context.output(0).dtype()));
}

gpu::Source with_steps(gpu::Source source, std::string_view file) {
  return with_kernel(std::move(source), "steps.cu")
      .file(sdk::text("kernels/", file), embedded_file);
}

/// Nothing unless the region is a box in the output, and what lies around it is to be filled.
std::optional<gpu::Launch> frame_launch(const sdk::ResizeContext& context,
                                        const tenon_region& region) {
  constexpr int64_t packs = 2;
  const sdk::Tensor output = context.output(0);
  const int64_t stored = sdk::stored_count(output.dims(), output.format());
  const int64_t width =
      gpu::elements_per_word(output.dtype(), std::gcd(gpu::granule(region), stored));
  // Other steps may have written their parts of a concatenation in place.
  if (context.raster().fill == 0 && volume_of(axes_in_words(region, 1)) < stored)
    return std::nullopt;
  const int64_t count = stored / width;
  const auto frame = frame_of(axes_in_words(region, width), region.target_offset / width, count);
  if (!frame) return std::nullopt;

  const int64_t pack_words = 16 / (width * element_bytes(context));
  gpu::Source source = gpu::word_source(output.dtype(), width);
  source.define("RANK", std::ssize(*frame)).define("PACKS", packs);
  source.define("HAS_SHORT_ROWS", frame->back().extent.value < pack_words);
  gpu::Launch launch(context, with_kernel(source, "frame.cu"), "copy_frame");
  launch.input(static_cast<size_t>(region.input)).output(0);
  launch.indices({region.source_offset / width, count}).integer(context.raster().fill_byte);
  pass_list(launch.over(sdk::ceil_div(count, pack_words * packs), block_size), *frame);
  return launch;
}

/// `across` is the axis that is contiguous in the source.
gpu::Launch transposition_launch(const sdk::ResizeContext& context, const tenon_region& region,
                                 const tenon_region_axis& across) {
  constexpr int64_t tile = 64;
  const tenon_region_axis& down = region.axes[region.rank - 1];
  int64_t read = std::gcd(across.size, std::gcd(region.source_offset, down.source_stride));
  int64_t write = std::gcd(down.size, std::gcd(region.target_offset, across.target_stride));
  std::vector<tenon_region_axis> outer;
  for (const tenon_region_axis* axis = region.axes; axis != &down; ++axis) {
    if (axis == &across) continue;
    outer.push_back(*axis);
    read = std::gcd(read, axis->source_stride);
    write = std::gcd(write, axis->target_stride);
  }
  if (outer.empty()) outer.push_back({1, 0, 0});

  const tenon_dtype dtype = context.output(0).dtype();
  gpu::Source source = gpu::word_source(dtype, 1);
  source.define("TILE", tile).define("THREADS", block_size).define("RANK", std::ssize(outer));
  source.define("READ_WIDTH", gpu::elements_per_word(dtype, read));
  source.define("WRITE_WIDTH", gpu::elements_per_word(dtype, write));
  gpu::Launch launch(context, with_steps(source, "transpose.cu"), "transpose_tiles");
  launch.input(static_cast<size_t>(region.input)).output(0);
  launch.indices({region.source_offset, region.target_offset, down.size, across.size,
                  down.source_stride, across.target_stride});
  const Divisor tiles_down(sdk::ceil_div(down.size, tile));
  const Divisor tiles_across(sdk::ceil_div(across.size, tile));
  pass_list(launch.value(tiles_down).value(tiles_across),
            std::vector<StepAxis>(outer.begin(), outer.end()));
  launch.in_groups({tiles_down.value * tiles_across.value * volume_of(outer)}, {block_size});
  return launch;
}

/// A power of two of them, which bounds the variants.
size_t define_sources(gpu::Source& source, size_t least) {
  std::string parameters;
  std::string sources;
  const size_t count = std::bit_ceil(least);
  for (size_t i = 0; i < count; ++i) {
    parameters += sdk::text(", INPUT(W, x", i, ")");
    sources += sdk::text("LOCATE(x", i, "), ");
  }
  source.define("SOURCE_PARAMETERS", parameters).define("SOURCES", sources);
  return count;
}

/// `inputs` are those that the family reads, in rising order.
gpu::Launch family_launch(const sdk::ResizeContext& context, Regions family,
                          const std::vector<int32_t>& inputs) {
  const tenon_dtype dtype = context.output(0).dtype();
  int64_t common = 0;
  for (const tenon_region& region : family) common = std::gcd(common, gpu::granule(region));
  const int64_t width = gpu::elements_per_word(dtype, common);
  const std::vector<tenon_region_axis> axes = axes_in_words(family[0], width);
  // Enough for 32 bytes to be on their way to each thread.
  const int64_t words = std::min<int64_t>(32 / (width * element_bytes(context)), 8);
  std::vector<int64_t> members;
  for (const tenon_region& region : family) {
    members.insert(members.end(), {std::ranges::lower_bound(inputs, region.input) - inputs.begin(),
                                   region.source_offset / width, region.target_offset / width});
  }

  gpu::Source source = gpu::word_source(dtype, width);
  source.define("RANK", std::ssize(axes)).define("WORDS", words);
  const size_t source_count = define_sources(source, inputs.size());
  gpu::Launch launch(context, with_steps(source, "family.cu"), "copy_family");
  launch.output(0).index_table(members).value(Divisor(std::ssize(family))).index(volume_of(axes));
  pass_list(launch, std::vector<StepAxis>(axes.begin(), axes.end()));
  for (size_t i = 0; i < source_count; ++i) {
    i < inputs.size() ? launch.input(static_cast<size_t>(inputs[i])) : launch.absent();
  }
  launch.over(sdk::ceil_div(volume_of(axes), 32 * words) * 32 * std::ssize(family), block_size);
  return launch;
}

void add_family(gpu::Launches& launches, const sdk::ResizeContext& context,
                std::vector<tenon_region> family) {
  constexpr size_t most_inputs = 32;
  gpu::visit_by_inputs(std::move(family), most_inputs,
                       [&](Regions some, const std::vector<int32_t>& inputs) {
                         launches.add(family_launch(context, some, inputs));
                       });
}

/// Small families share the general kernel's launch, which is quicker than one each.
void add_regions(gpu::Launches& launches, const sdk::ResizeContext& context, Regions regions) {
  constexpr int64_t least_bytes_alone = 1 << 20;
  std::vector<tenon_region> leftovers;
  const auto families = families_of(regions);
  for (const std::vector<tenon_region>& family : families) {
    const int64_t count = volume_of(axes_in_words(family[0], 1)) * std::ssize(family);
    if (gpu::transposed_axis(family[0]) != nullptr) {
      for (const tenon_region& region : family) {
        launches.add(transposition_launch(context, region, *gpu::transposed_axis(region)));
      }
    } else if (families.size() == 1 || count * element_bytes(context) >= least_bytes_alone) {
      add_family(launches, context, family);
    } else {
      leftovers.insert(leftovers.end(), family.begin(), family.end());
    }
  }
  gpu::add_copies(launches, context, leftovers);
}

struct Raster : gpu::Launcher {
  static constexpr bool only_moves_bytes = true;

  static gpu::Launches resize(sdk::ResizeContext& context) {
    const tenon_raster& raster = context.raster();
    const Regions regions(raster.regions, raster.region_count);
    if (regions.size() == 1 && gpu::transposed_axis(regions[0]) == nullptr) {
      if (auto whole = frame_launch(context, regions[0])) return std::move(*whole);
    }
    gpu::Launches launches;
    if (raster.fill != 0) gpu::add_whole_copy(launches, context, gpu::filling);
    add_regions(launches, context, regions);
    return launches;
  }
};

}  // namespace

void add_raster(const gpu::Registry& registry) {
  registry.add<Raster>("Raster", TENON_DTYPE_ANY, TENON_FORMAT_ANY);
}

}  // namespace tenon::cuda
