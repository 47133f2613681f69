// Linear on bytes, or on floats that it rounds to bytes, and MatMulInteger.
#include <optional>

#include "common/integer/dynamic.hpp"
#include "common/integer/kernels.hpp"
#include "common/integer/product.hpp"
#include "cpu/integer/kernels.hpp"

namespace tenon::cpu {
namespace {

namespace integer = common::integer;

class IntegerLinear {
 public:
  static constexpr const char* name = "integer-linear";
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  struct State {
    integer::Product::Plan plan;
    integer::Finishing finishing;
    std::optional<integer::DynamicRounding> rounding;
    size_t rounded = 0;  ///< in the scratch memory
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!integer::accept_product(node, offer)) return;
    offer.set_cost(integer::Product::cost(node, offer.thread_count()));
  }

  IntegerLinear(const sdk::Node& node, const sdk::Environment& environment)
      : product_(node, environment), scaling_(node), depth_(integer::Filter(node).depth()) {}

  State resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(0);
    State state{product_.plan(integer::Images::of_matrix(input.count() / depth_), context),
                scaling_.finishing(context)};
    if (input.dtype() == TENON_FLOAT32) {
      state.rounding.emplace(context);
      state.rounded = context.reserve_scratch(static_cast<size_t>(input.count()));
    }
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    integer::Source source = scaling_.source(context);
    if (state.rounding) {
      auto* rounded = context.scratch<uint8_t>(state.rounded);
      source = {rounded, state.rounding->run(context, rounded)};
    }
    product_.run(context, state.plan, source,
                 scaling_.destination(context, source, state.finishing));
  }

 private:
  integer::Product product_;
  integer::Scaling scaling_;
  int64_t depth_;
};

}  // namespace

void add_integer_linear(sdk::Backend& backend) {
  integer::add_for_bytes<IntegerLinear>(backend, "Linear", TENON_FORMAT_PLAIN);
  backend.add_kernel<IntegerLinear>("Linear", TENON_FLOAT32);
  backend.add_kernel<IntegerLinear>("MatMulInteger", TENON_INT32);
}

}  // namespace tenon::cpu
