// Col2Im: each element of the image is the sum of the column entries that cover it.
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/sliding_window.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

struct Col2Im {
  explicit Col2Im(const sdk::Node& node) : attributes(node) {}

  /// The columns are the input of a transposed window.
  SlidingWindow resize(sdk::ResizeContext& context) const {
    const sdk::Dims image = context.output(0).dims();
    std::vector<sdk::WindowAxis> axes = attributes.resolve(image, image, context.input<int64_t>(2));
    for (sdk::WindowAxis& axis : axes) {
      axis.input = (axis.output + axis.pad_begin + axis.pad_end - axis.span()) / axis.stride + 1;
    }
    SlidingWindow window(axes, /*transposed=*/true);
    context.reserve_scratch(window.taps * sizeof(Block<int64_t>));
    return window;
  }

  static void run(sdk::RunContext& context, const SlidingWindow& window) {
    for (int64_t first = 0; first < window.output_size; first += block_size) {
      window.tabulate(first, context.scratch<Block<int64_t>>());
      visit_sum_type(context.output(0).dtype(),
                     [&]<class Sum>(Sum) { sum_block<Sum>(context, window, first); });
    }
  }

  template <class Sum>
  static void sum_block(const sdk::RunContext& context, const SlidingWindow& window,
                        int64_t first) {
    const auto* sources = context.scratch<Block<int64_t>>();
    const Reader<Sum> columns(context.input(0));
    const Writer<Sum> image(context.output(0));
    const int64_t planes = context.output(0).count() / window.output_size;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t i = 0; i < std::min(block_size, window.output_size - first); ++i) {
        Sum sum = 0;
        for (int64_t tap = 0; tap < window.taps; ++tap) {
          if (sources[tap][i] < 0) continue;
          sum += columns[(plane * window.taps + tap) * window.input_size + sources[tap][i]];
        }
        image.set(plane * window.output_size + first + i, sum);
      }
    }
  }

  sdk::Window attributes;
};

}  // namespace

void add_col2im(sdk::Backend& backend) {
  backend.add_kernel<Col2Im>("Col2Im", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
