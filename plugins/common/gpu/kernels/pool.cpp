// Pool, for up to three spatial axes.
#include <tenon/sdk/window.hpp>

#include <algorithm>
#include <array>

#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/frame/variants.hpp"
#include "common/gpu/frame/window.hpp"
#include "common/gpu/kernels/arithmetic.hpp"
#include "common/gpu/kernels/kernels.hpp"

namespace tenon::gpu {
namespace {

/// pool.cl's Window.
auto window_argument(std::vector<sdk::WindowAxis> axes) {
  using Axis = sdk::WindowAxis;
  constexpr std::array members = {&Axis::input,    &Axis::output,    &Axis::kernel, &Axis::stride,
                                  &Axis::dilation, &Axis::pad_begin, &Axis::pad_end};
  require_narrow_window(axes);
  std::reverse(axes.begin(), axes.end());
  axes.resize(4);
  std::array<std::array<int32_t, 4>, members.size()> window{};
  for (size_t i = 0; i < axes.size(); ++i) {
    for (size_t m = 0; m < members.size(); ++m) window[m][i] = narrow(axes[i].*members[m]);
  }
  return window;
}

class Pool : public Tunable<1> {
 public:
  static constexpr bool takes_epilogue = true;

  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& /*device*/) {
    if (node.attributes<int64_t>("kernel_shape").size() > 3) {
      return offer.decline("it has more than three spatial axes");
    }
    if (!sdk::is_float(node.output(0).dtype()) && node.attribute<std::string>("kind") != "max") {
      return offer.decline("only the maximum takes integers");
    }
  }

  Pool(const sdk::Node& node, const sdk::Environment& environment)
      : Tunable(node, environment),
        window_(node),
        kernel_shape_(node.attributes<int64_t>("kernel_shape")),
        kind_(node.attribute<std::string>("kind")),
        counts_padding_(node.attribute<bool>("count_include_pad")),
        is_column_major_(node.attribute<bool>("storage_order")),
        power_(kind_ == "lp" ? node.attribute<float>("p") : 1),
        epilogue_(node) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    for (const sdk::Tensor& tensor : {context.input(0), output}) {
      narrow(sdk::product(tensor.dims().subspan(2)));
    }
    const Splice splice = epilogue_.splice(context, 1);
    Source source = arithmetic_source(output.dtype());
    source.define("KIND_" + kind_, 1).define("HAS_INDICES", context.has_output(1));
    Launch launch(context, source.append(splice.code()).file("kernels/pool.cl"), "pool");
    launch.input(0).output(0).output(1);
    launch.value(
        window_argument(window_.resolve(context.input(0).dims(), output.dims(), kernel_shape_)));
    launch.index(output.count()).integers({output.dim(1), counts_padding_, is_column_major_});
    splice.add_arguments(launch.value(power_).over(output.count(), share(context).items));
    return launch;
  }

 private:
  sdk::Window window_;
  std::vector<int64_t> kernel_shape_;
  std::string kind_;
  bool counts_padding_;
  bool is_column_major_;
  float power_;
  Epilogue epilogue_;
};

}  // namespace

void add_pool(const Registry& registry) {
  registry.add<Pool>("Pool");
}

}  // namespace tenon::gpu
