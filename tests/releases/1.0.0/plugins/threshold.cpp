// A whole plugin in C++: the custom op com.example::Threshold, which zeroes values up to a level.
#include <tenon/plugin.hpp>

namespace {

struct Threshold {
  explicit Threshold(const tenon::sdk::Node& node) : level(node.attribute<float>("level", 0.5F)) {}

  void run(tenon::sdk::RunContext& context) const {
    const auto in = context.input<float>(0);
    const auto out = context.output<float>(0);
    context.parallel_for(in.size(), [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) out[i] = in[i] > level ? in[i] : 0.0F;
    });
  }

  float level;
};

}  // namespace

TENON_PLUGIN("threshold", "1.0.0", plugin) {
  plugin.define_op("com.example::Threshold", tenon::sdk::same_shape_as_input(0));
  plugin.add_kernel<Threshold>("com.example::Threshold", TENON_FLOAT32, TENON_FORMAT_PLAIN);
}
