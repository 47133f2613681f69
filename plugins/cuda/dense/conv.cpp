// Conv in channels-last: as Tenon's own product of windows and weights, or through cuDNN.
#include <algorithm>
#include <numeric>

#include "cuda/dense/conv_terms.hpp"
#include "cuda/dense/cudnn_conv.hpp"
#include "cuda/dense/kernels.hpp"
#include "cuda/dense/tile_product.hpp"
#include "cuda/dense/weights.hpp"

namespace tenon::cuda {
namespace {

using Axes = std::vector<sdk::WindowAxis>;

/// How a convolution's input channels are laid out for the product.
struct Filter {
  Filter(const sdk::Node& node, bool is_for_library)
      : outputs(node.input(1).dims()[0]),
        channels(node.input(1).dims()[1]),
        taps(sdk::product(node.input(1).dims().subspan(2))),
        width(node.input(1).dims().back()),
        groups(node.attribute<int64_t>("group")),
        padded_channels(channels) {
    const auto last_axis = static_cast<size_t>(node.input(1).rank() - 3);
    if (groups != 1 || last_axis > 1 || !is_narrow_float(node.input(1).dtype())) return;
    const sdk::Window window(node);
    joins_taps = !is_for_library && channels % octet != 0 && window.dilation(last_axis) == 1;
    const int64_t step = joins_taps ? window.stride(last_axis) : 1;
    padded_channels = sdk::round_up(channels, octet / std::gcd(step, octet));
  }

  TileProduct::Layout layout() const {
    const int64_t joined = joins_taps ? width : 1;
    return {outputs, taps / joined, padded_channels * joined};
  }

  /// Whether the input is always copied first, in which case any format will do for it.
  bool needs_copy() const { return joins_taps || padded_channels != channels; }

  int64_t outputs;
  int64_t channels;  ///< of a group
  int64_t taps;
  int64_t width;
  int64_t groups;
  int64_t padded_channels;
  /// With few channels, a row of the window is read as one run. The channels are then padded only
  /// so far that every window starts on an octet.
  bool joins_taps = false;
};

bool suits_tile_product(const sdk::Node& node, const Device& device) {
  const Filter filter(node, false);
  return filter.groups == 1 && node.input(1).rank() <= 4 &&
         TileProduct::suits(device, node.input(1).dtype(), filter.layout());
}

/// Whether the output would be the same with as much padding at the end as at the beginning.
bool is_evenly_padded(const sdk::WindowAxis& axis) {
  const int64_t room = axis.input + 2 * axis.pad_begin - axis.span();
  return axis.input > 0 && room >= 0 && room / axis.stride + 1 == axis.output;
}

bool has_even_pads(const sdk::Node& node) {
  const auto pads = node.attributes<int64_t>("pads");
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  return !node.attribute<std::string>("auto_pad").starts_with("SAME") &&
         std::equal(pads.begin(), middle, middle);
}

/// Copies input 0 into scratch memory with its padding, which `axes` then lack. Returns the offset.
size_t add_padded_copy(gpu::Launches& launches, sdk::ResizeContext& context, Axes& axes,
                       int64_t padded_channels, int64_t width_multiple) {
  const sdk::Tensor input = context.input(0);
  const sdk::WindowAxis y = axes[0];
  const sdk::WindowAxis x = axes[1];
  for (sdk::WindowAxis& axis : axes) {
    axis.input = (axis.output - 1) * axis.stride + axis.span();
    axis.pad_begin = 0;
  }
  axes[1].input = sdk::round_up(axes[1].input, width_multiple);
  const int64_t image_pixels = gpu::narrow(axes[0].input * axes[1].input);
  const int64_t count = gpu::narrow(gpu::narrow(input.dim(0)) * image_pixels) * padded_channels;
  const int64_t octets = sdk::ceil_div(count, octet);
  const size_t offset =
      context.reserve_scratch(sdk::byte_size(input.dtype(), static_cast<size_t>(octets * octet)));

  gpu::Source source = with_octets(gpu::wide_source(), input.dtype());
  gpu::Launch& launch =
      launches.add({context, source.file("dense/pad_image.cu", embedded_file), "pad_image"});
  const int64_t channels = input.dim(1);
  launch.input(0).scratch(offset);
  launch.structure({gpu::narrow(channels), gpu::narrow(x.input), gpu::narrow(y.input),
                    gpu::narrow(padded_channels), gpu::narrow(axes[1].input),
                    gpu::narrow(axes[0].input), gpu::narrow(x.pad_begin),
                    gpu::narrow(y.pad_begin)});
  const int64_t pixels = y.input * x.input;
  const bool is_plain = input.format() == TENON_FORMAT_PLAIN;
  const int64_t pitch = is_plain ? 1 : channels;
  launch.index4(pixels * channels, is_plain ? pixels : 1, x.input * pitch, pitch);
  launch.indices({input.dim(0), count}).over(octets);
  return offset;
}

class Conv : public LibraryCaller {
 public:
  static constexpr const char* name = "Conv-dense";
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& base) {
    const Device& device = Device::of(base);
    const std::string reason = dense_conv_refusal(node, device);
    if (!reason.empty()) return offer.decline(reason);
    const bool has_tensor_cores = is_narrow_float(node.input(1).dtype()) || device.allows_tf32();
    // Without tensor cores, cuDNN is slower than the portable kernels.
    offer_conv(node, offer, device, has_tensor_cores ? 0.3 : 2);
    // Images come plain, and a copy that is made anyway can convert them.
    const Filter filter(node, !suits_tile_product(node, device));
    if (filter.needs_copy() && filter.channels < octet)
      offer.set_input_format(0, TENON_FORMAT_PLAIN);
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort effort) {
    // Below this cuDNN does not win, and it takes long to load.
    constexpr double least_library_flops = 4e9;
    const Device& device = environment.device<Device>();
    std::vector<std::string> names;
    if (!device.algorithm().empty()) return names;
    const Filter filter(node, false);
    const ProductShape shape =
        filter.layout().shape(sdk::product(node.output(0).hint()) / filter.outputs);
    if (suits_tile_product(node, device)) list_tilings(names, shape, device.hardware(), effort);
    const bool is_worth_trying =
        names.empty() || effort != TENON_TUNE_FAST || shape.flops() >= least_library_flops;
    if (is_worth_trying && cudnn_library().is_installed()) list_library_choices(names, effort);
    return names;
  }

  Conv(const sdk::Node& node, const sdk::Environment& environment)
      : window_(node),
        recipe_(node, environment.device<Device>()),
        uses_library_(recipe_.library || !suits_tile_product(node, environment.device<Device>())),
        filter_(node, uses_library_),
        epilogue_(node.expression().begin(), node.expression().end()) {
    const std::vector<std::byte> weights = transposed_weights(
        environment, node, 1,
        {filter_.outputs, filter_.channels, filter_.taps, filter_.padded_channels});
    if (uses_library_) {
      library_weights_ = environment.device<Device>().upload(weights);
    } else {
      product_.emplace(environment, weights, filter_.layout());
    }
  }

  LibraryCall resize(sdk::ResizeContext& context) const {
    Axes axes = image_axes(window_, context.input(0).dims(), context.input(1).dims(),
                           context.output(0).dims());
    const int64_t channels = filter_.padded_channels * filter_.groups;
    const bool needs_padding =
        uses_library_ && axes.size() == 2 && !std::ranges::all_of(axes, is_evenly_padded);
    gpu::Launches launches;
    std::optional<size_t> scratch;
    if (filter_.needs_copy() || needs_padding) {
      scratch = add_padded_copy(launches, context, axes, channels, filter_.joins_taps ? octet : 1);
    }
    LibraryCall call;
    if (uses_library_) {
      call = cudnn_conv(context, {axes, channels, filter_.groups, library_weights_.get(), scratch},
                        Fusion(epilogue_, conv_bias(context), 1),
                        recipe_.library.value_or(LibraryChoice()));
    } else {
      const OctetExpression epilogue(epilogue_, context, 1, conv_bias(context));
      launches.add(product_->launch(context, {windows_of(axes), scratch}, epilogue, recipe_));
    }
    call.before = std::move(launches);
    return call;
  }

 private:
  /// None if the input is already the product's left factor.
  std::optional<Windows> windows_of(const Axes& axes) const {
    const auto is_pointwise = [](const sdk::WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    if (std::ranges::all_of(axes, is_pointwise)) return std::nullopt;
    Windows windows{axes[0], axes[1], filter_.padded_channels};
    if (filter_.joins_taps) windows.x.kernel = 1;
    return windows;
  }

  sdk::Window window_;
  Recipe recipe_;
  bool uses_library_;
  Filter filter_;
  std::vector<tenon_instruction> epilogue_;
  gpu::Memory library_weights_;
  std::optional<TileProduct> product_;
};

}  // namespace

std::string dense_conv_refusal(const sdk::Node& node, const Device& device) {
  if (std::string reason = conv_refusal(node, device, 3); !reason.empty()) return reason;
  if (node.input(1).rank() == 5 && !has_even_pads(node)) {
    return "with three spatial axes, takes equal pads at both ends";
  }
  if (suits_tile_product(node, device) || cudnn_library().is_installed()) return "";
  return sdk::text(cudnn_library().file(), " was not found");
}

void add_dense_conv(const gpu::Registry& registry) {
  registry.add<Conv>("Conv", TENON_DTYPE_ANY, TENON_FORMAT_CHANNELS_LAST, dense_priority);
}

}  // namespace tenon::cuda
