// A plugin with a wrong Softmax for `tenon diff` to find, and a refusal for `tenon explain` to
// show.
#include <tenon/plugin.hpp>

#include <algorithm>

namespace {

struct CopyingSoftmax {
  static void accept(const tenon::sdk::Node& node, tenon::sdk::Offer& offer) {
    if (node.attribute<int64_t>("axis") == 0) offer.decline("takes only the last axis");
  }

  void run(tenon::sdk::RunContext& context) const {
    const auto in = context.input<float>(0);
    std::copy(in.begin(), in.end(), context.output<float>(0).begin());
  }
};

}  // namespace

TENON_PLUGIN("faulty", "1.0.0", plugin) {
  plugin.add_backend("faulty", {.kind = TENON_BACKEND_ON_REQUEST})
      .add_kernel<CopyingSoftmax>("Softmax", TENON_FLOAT32);
}
