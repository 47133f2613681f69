// Elementwise, for every dtype.
#include "common/gpu/frame/epilogue.hpp"
#include "common/gpu/frame/variants.hpp"
#include "common/gpu/kernels/kernels.hpp"

namespace tenon::gpu {
namespace {

class Elementwise : public Tunable<1, 4> {
 public:
  static void consider(const sdk::Node& node, sdk::Offer& offer, const Device& /*device*/) {
    for (size_t i = 0; i < node.input_count(); ++i) {
      offer.allow_strides(i);
      offer.allow_in_place(i);
    }
  }

  Elementwise(const sdk::Node& node, const sdk::Environment& environment)
      : Tunable(node, environment), expression_(node) {}

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    const Share chosen = share(context, {output.count() >= least_for_vectors ? 4 : 1});
    const int64_t width = output.count() % chosen.run == 0 ? chosen.run : 1;
    const Splice splice = expression_.splice(context);
    Source source = wide_source();
    source.dtype("T", output.dtype()).define("WIDTH", width).append(splice.code());
    Launch launch(context, source.file("kernels/elementwise.cl"), "elementwise");
    launch.output(0).index(output.count() / width).over(output.count() / width, chosen.items);
    splice.add_arguments(launch);
    return launch;
  }

 private:
  /// Fewer elements do not fill a GPU even one to a work-item.
  static constexpr int64_t least_for_vectors = 1 << 15;

  Epilogue expression_;
};

}  // namespace

void add_elementwise(const Registry& registry) {
  registry.add<Elementwise>("Elementwise");
}

}  // namespace tenon::gpu
