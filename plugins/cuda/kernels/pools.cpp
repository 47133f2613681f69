// Pool, and Reduce over all spatial axes, for floats in channels-last.
#include <tenon/sdk/window.hpp>

#include <algorithm>
#include <bit>
#include <set>

#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/frame/window.hpp"
#include "common/gpu/kernels/copy.hpp"
#include "cuda/kernels/divisor.hpp"
#include "cuda/kernels/kernels.hpp"

namespace tenon::cuda {
namespace {

/// The channels that one access reads.
int64_t channels_per_pack(const sdk::Tensor& input) {
  return gpu::elements_per_word(input.dtype(), input.dim(1));
}

gpu::Source pooling_source(const sdk::Tensor& input, bool is_max, const gpu::Splice& splice) {
  gpu::Source source = gpu::wide_source();
  source.dtype("T", input.dtype()).define("WIDTH", channels_per_pack(input));
  return with_kernel(source.define("IS_MAX", is_max).append(splice.code()), "pooling.cu");
}

/// As pool.cu has it.
struct PoolAxis {
  PoolAxis(const sdk::WindowAxis& axis, bool counts_padding)
      : output(axis.output),
        input(gpu::narrow(axis.input)),
        stride(gpu::narrow(axis.stride)),
        dilation(gpu::narrow(axis.dilation)),
        pad_begin(gpu::narrow(axis.pad_begin)),
        counted_begin(counts_padding ? -pad_begin : 0),
        counted_end(gpu::narrow(axis.input + (counts_padding ? axis.pad_end : 0))) {}

  Divisor output;
  int32_t input;
  int32_t stride;
  int32_t dilation;
  int32_t pad_begin;
  int32_t counted_begin;
  int32_t counted_end;
};

class ChannelsPool : public gpu::Launcher {
 public:
  static constexpr const char* name = "pool-channels";
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& /*device*/) {
    if (node.attributes<int64_t>("kernel_shape").size() > 2) {
      return offer.decline("it has more than two spatial axes");
    }
    if (node.attribute<std::string>("kind") == "lp" || node.has_output(1)) {
      return offer.decline("it makes only maxima and averages, and no indices");
    }
    offer.set_input_format(0, TENON_FORMAT_CHANNELS_LAST);
    gpu::Epilogue::share_format(node, offer);
  }

  explicit ChannelsPool(const sdk::Node& node)
      : window_(node),
        kernel_shape_(node.attributes<int64_t>("kernel_shape")),
        is_max_(node.attribute<std::string>("kind") == "max"),
        counts_padding_(node.attribute<bool>("count_include_pad")),
        epilogue_(node) {}

  gpu::Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const sdk::Tensor output = context.output(0);
    std::vector<sdk::WindowAxis> axes = window_.resolve(input.dims(), output.dims(), kernel_shape_);
    gpu::require_narrow_window(axes);
    if (axes.size() == 1) axes.insert(axes.begin(), sdk::WindowAxis());
    const gpu::Splice splice = epilogue_.splice(context, 1);
    gpu::Source source = pooling_source(input, is_max_, splice);
    source.define("ROWS", axes[0].kernel).define("COLUMNS", axes[1].kernel);
    gpu::Launch launch(context, source.file("kernels/pool.cu", embedded_file), "pool_channels");
    launch.input(0).output(0).index(output.count()).value(Divisor(output.dim(1)));
    for (const sdk::WindowAxis& axis : axes) launch.value(PoolAxis(axis, counts_padding_));
    splice.add_arguments(launch.over(output.count() / channels_per_pack(input)));
    return launch;
  }

 private:
  sdk::Window window_;
  std::vector<int64_t> kernel_shape_;
  bool is_max_;
  bool counts_padding_;
  gpu::Epilogue epilogue_;
};

bool reduces_every_spatial_axis(const sdk::Node& node) {
  const int64_t rank = node.input(0).rank();
  if (rank < 3 || !node.has_input(1) || !node.input(1).is_constant()) return false;
  std::set<int64_t> axes;
  for (const int64_t axis : node.constant<int64_t>(1)) axes.insert((axis + rank) % rank);
  return std::ssize(axes) == rank - 2 && *axes.begin() == 2;
}

/// The output has one pixel, so it lies alike in both formats.
class GlobalPool : public gpu::Launcher {
 public:
  static constexpr const char* name = "pool-images";
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& /*device*/) {
    const auto kind = node.attribute<std::string>("kind");
    if ((kind != "mean" && kind != "sum" && kind != "max") || !reduces_every_spatial_axis(node)) {
      return offer.decline("it is no mean, sum or maximum over all spatial axes");
    }
    offer.set_input_format(0, TENON_FORMAT_CHANNELS_LAST);
  }

  explicit GlobalPool(const sdk::Node& node)
      : kind_(node.attribute<std::string>("kind")), epilogue_(node) {}

  gpu::Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    const int64_t pixels = sdk::product(input.dims().subspan(2));
    const int64_t row_packs = input.dim(1) / channels_per_pack(input);
    // Narrower blocks make more of them, down to the 32 bytes in which memory is read.
    auto packs = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min<int64_t>(row_packs, 32)));
    const int64_t units = context.device<Device>().limits().compute_units;
    while (packs > 2 && input.dim(0) * sdk::ceil_div(row_packs, packs) < units) packs /= 2;
    const Divisor blocks_per_image(sdk::ceil_div(row_packs, packs));
    const int64_t threads = pixels * packs > 8 * block_size ? 1024 : block_size;

    const gpu::Splice splice = epilogue_.splice(context, 1);
    gpu::Source source = pooling_source(input, kind_ == "max", splice);
    gpu::Launch launch(context, source.file("kernels/global_pool.cu", embedded_file),
                       "pool_images");
    launch.input(0)
        .output(0)
        .indices({pixels, input.dim(1)})
        .value(blocks_per_image)
        .integer(packs);
    launch.value(kind_ == "mean" ? static_cast<float>(pixels) : 1.0F);
    splice.add_arguments(launch.in_groups({input.dim(0) * blocks_per_image.value}, {threads}));
    return launch;
  }

 private:
  std::string kind_;
  gpu::Epilogue epilogue_;
};

}  // namespace

void add_pools(const gpu::Registry& registry) {
  registry.add_for_floats<ChannelsPool>("Pool", TENON_FORMAT_CHANNELS_LAST);
  // At the priority of the shared Reduce, so that the input's format decides between them.
  registry.add_for_floats<GlobalPool>("Reduce", TENON_FORMAT_PLAIN);
  registry.add_for_floats<GlobalPool>("Reduce", TENON_FORMAT_CHANNELS_LAST);
}

}  // namespace tenon::cuda
