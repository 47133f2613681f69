// Depthwise Conv in channels-last.
#include "cuda/dense/conv_terms.hpp"
#include "cuda/dense/kernels.hpp"
#include "cuda/dense/octets.hpp"
#include "cuda/dense/recipe.hpp"
#include "cuda/dense/weights.hpp"
#include "cuda/kernels/divisor.hpp"

namespace tenon::cuda {
namespace {

/// The kernel's Problem.
struct DepthwiseProblem {
  Divisor channel_octets;
  Divisor patches_x;
  Divisor patches_y;
  int32_t width;
  int32_t height;
  int32_t output_width;
  int32_t output_height;
  int32_t pad_x;
  int32_t pad_y;
  int32_t items;
};

class Depthwise : public gpu::Launcher {
 public:
  static constexpr const char* name = "Conv-octets";
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& device) {
    const std::string reason = conv_refusal(node, Device::of(device), 2);
    if (!reason.empty()) return offer.decline(reason);
    const sdk::Dims weights = node.input(1).dims();
    if (weights[1] != 1 || weights[0] != node.attribute<int64_t>("group") ||
        weights[0] % octet != 0) {
      return offer.decline("takes one group for each channel, and a multiple of 8 of them");
    }
    const sdk::Window window(node);
    for (size_t axis = 0; axis + 2 < weights.size(); ++axis) {
      if ((weights[axis + 2] - 1) * window.dilation(axis) >= most_span || window.stride(axis) > 2) {
        return offer.decline("takes windows of up to ", most_span, " pixels, at strides 1 and 2");
      }
    }
    offer_conv(node, offer, Device::of(device), 0.7);
  }

  static std::vector<std::string> candidates(const sdk::Node& node,
                                             const sdk::Environment& environment,
                                             tenon_tune_effort /*effort*/) {
    std::vector<std::string> names;
    if (!environment.device<Device>().algorithm().empty()) return names;
    const int64_t taps = sdk::product(node.input(1).dims().subspan(2));
    for (const Patch& patch : patches) {
      if (taps * patch.height * patch.width <= most_products) names.push_back(patch.name());
    }
    return names;
  }

  Depthwise(const sdk::Node& node, const sdk::Environment& environment)
      : window_(node),
        recipe_(node, environment.device<Device>()),
        epilogue_(node.expression().begin(), node.expression().end()) {
    const sdk::Dims dims = node.input(1).dims();
    weights_ = environment.device<Device>().upload(
        transposed_weights(environment, node, 1, {1, dims[0], sdk::product(dims.subspan(2))}));
  }

  gpu::Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    const auto axes =
        image_axes(window_, context.input(0).dims(), context.input(1).dims(), output.dims());
    const sdk::WindowAxis& y = axes[0];
    const sdk::WindowAxis& x = axes[1];
    const Patch patch =
        recipe_.patch && recipe_.is_meant_for(output) ? *recipe_.patch : likely_patch(context, y);
    const OctetExpression epilogue(epilogue_, context, 1, conv_bias(context));

    gpu::Source source = with_octets(gpu::wide_source(), output.dtype());
    define_axis(source, "_Y", y, patch.height);
    define_axis(source, "_X", x, patch.width);
    source.append(epilogue.code()).file("dense/depthwise.cu", embedded_file);
    const int64_t patches_x = sdk::ceil_div(x.output, patch.width);
    const int64_t patches_y = sdk::ceil_div(y.output, patch.height);
    const int64_t items = output.dim(0) * patches_y * patches_x * (output.dim(1) / octet);
    const DepthwiseProblem problem{Divisor(output.dim(1) / octet),
                                   Divisor(patches_x),
                                   Divisor(patches_y),
                                   gpu::narrow(x.input),
                                   gpu::narrow(y.input),
                                   gpu::narrow(x.output),
                                   gpu::narrow(y.output),
                                   gpu::narrow(x.pad_begin),
                                   gpu::narrow(y.pad_begin),
                                   gpu::narrow(items)};

    gpu::Launch launch(context, source, "depthwise");
    epilogue.add_arguments(launch.input(0).buffer(weights_).output(0).value(problem).over(items));
    context.set_algorithm(patch.name());
    return launch;
  }

 private:
  /// The kernel's loops are unrolled whole.
  static constexpr int64_t most_span = 9;
  static constexpr int64_t most_products = 200;
  static constexpr Patch patches[] = {{1, 1}, {1, 2}, {2, 2}, {1, 4}, {2, 4}};

  static void define_axis(gpu::Source& source, const std::string& suffix,
                          const sdk::WindowAxis& axis, int64_t patch) {
    source.define("KERNEL" + suffix, axis.kernel).define("STRIDE" + suffix, axis.stride);
    source.define("DILATION" + suffix, axis.dilation).define("PATCH" + suffix, patch);
  }

  /// Patches save loads, but only pay once every multiprocessor is full.
  static Patch likely_patch(const sdk::ResizeContext& context, const sdk::WindowAxis& y) {
    const int64_t octets_per_unit =
        context.output(0).count() / octet / context.device<Device>().limits().compute_units;
    if (octets_per_unit < 512) return {1, 1};
    return {y.output > 1 && octets_per_unit >= 2048 ? 2 : 1, 2};
  }

  sdk::Window window_;
  Recipe recipe_;
  std::vector<tenon_instruction> epilogue_;
  gpu::Memory weights_;
};

}  // namespace

void add_depthwise(const gpu::Registry& registry) {
  registry.add<Depthwise>("Conv", TENON_DTYPE_ANY, TENON_FORMAT_CHANNELS_LAST, dense_priority + 1);
}

}  // namespace tenon::cuda
