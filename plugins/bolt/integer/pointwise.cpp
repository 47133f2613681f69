// The pointwise kernels that lie between integer convolutions, in their format.
#include "bolt/integer/kernels.hpp"
#include "common/expression/elementwise.hpp"
#include "common/integer/coding.hpp"
#include "common/integer/kernels.hpp"

namespace tenon::bolt {
namespace {

/// Takes only what meets an integer convolution, so that float networks have one format less to
/// weigh.
class IntegerElementwise : public common::ElementwiseKernel {
 public:
  using ElementwiseKernel::ElementwiseKernel;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const auto is_integer = [](const tenon_instruction& instruction) {
      return common::integer::is_byte(instruction.dtype) ||
             (instruction.dtype == TENON_INT32 && instruction.opcode == TENON_OP_INPUT);
    };
    if (node.output(0).rank() < 3 || std::ranges::none_of(node.expression(), is_integer)) {
      return offer.decline("needs spatial axes, and bytes or their sums");
    }
    ElementwiseKernel::accept(node, offer);
  }
};

}  // namespace

void add_integer_pointwise_kernels(sdk::Backend& backend) {
  constexpr tenon_format format = TENON_FORMAT_CHANNELS_LAST;
  common::integer::add_arithmetic(backend, format);
  common::integer::add_lookup(backend, format);
  common::integer::add_quantise(backend, format);
  common::integer::add_dynamic_quantise(backend, format);
  common::integer::add_for_bytes<IntegerElementwise>(backend, "Elementwise", format);
  backend.add_kernel<IntegerElementwise>("Elementwise", TENON_FLOAT32, format);
}

}  // namespace tenon::bolt
