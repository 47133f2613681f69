// A plugin that defines a TFLite custom op: x * factor + the sum of `offsets`.
#include <tenon/plugin.hpp>

#include <numeric>

namespace {

struct Affine {
  explicit Affine(const tenon::sdk::Node& node) : factor(node.attribute<float>("factor")) {
    const auto offsets = node.attributes<int64_t>("offsets");
    offset = static_cast<float>(std::accumulate(offsets.begin(), offsets.end(), int64_t{0}));
  }

  void run(tenon::sdk::RunContext& context) const {
    const auto in = context.input<float>(0);
    const auto out = context.output<float>(0);
    for (size_t i = 0; i < in.size(); ++i) out[i] = in[i] * factor + offset;
  }

  float factor;
  float offset;
};

}  // namespace

TENON_PLUGIN("affine", "1.0.0", plugin) {
  plugin.define_op("tflite::Affine", tenon::sdk::same_shape_as_input(0));
  plugin.add_kernel<Affine>("tflite::Affine", TENON_FLOAT32, TENON_FORMAT_PLAIN);
}
