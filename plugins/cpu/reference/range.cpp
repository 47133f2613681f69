// Range. Each element is computed from its index, so rounding errors do not build up.
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

struct Range {
  static void run(sdk::RunContext& context) {
    const sdk::Tensor output = context.output(0);
    visit_sum_type(output.dtype(), [&]<class Sum>(Sum) {
      const Sum start = Reader<Sum>(context.input(0))[0];
      const Sum delta = Reader<Sum>(context.input(2))[0];
      const Writer<Sum> elements(output);
      for (int64_t i = 0; i < output.dim(0); ++i) {
        elements.set(i, start + static_cast<Sum>(i) * delta);
      }
    });
  }
};

}  // namespace

void add_range(sdk::Backend& backend) {
  backend.add_kernel<Range>("Range", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
