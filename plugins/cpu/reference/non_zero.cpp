// NonZero: the coordinates of the elements that are not zero, a row for each axis.
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

struct NonZero {
  static void run(sdk::RunContext& context) {
    const sdk::Dims dims = context.input(0).dims();
    const int64_t count = sdk::product(dims);
    const Reader<double> input(context.input(0));
    auto* coordinates = context.output(0).data<int64_t>();
    int64_t found = 0;
    for (int64_t i = 0; i < count; ++i) found += input[i] != 0 ? 1 : 0;

    for (int64_t i = 0, column = 0; i < count; ++i) {
      if (input[i] == 0) continue;
      int64_t outer = i;
      for (int64_t axis = std::ssize(dims) - 1; axis >= 0; --axis) {
        coordinates[axis * found + column] = outer % dims[axis];
        outer /= dims[axis];
      }
      ++column;
    }
    context.shrink_output(0, std::array{std::ssize(dims), found});
  }
};

}  // namespace

void add_non_zero(sdk::Backend& backend) {
  backend.add_kernel<NonZero>("NonZero", TENON_INT64);
}

}  // namespace tenon::reference
