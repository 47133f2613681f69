// Conv and ConvTranspose, which differ only in what a tap reads and in the order of the weights.
#include "cpu/reference/filter_bank.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

class Convolution {
 public:
  struct State {
    FilterBank filters;
    size_t sources_offset;
  };

  explicit Convolution(const sdk::Node& node)
      : window_(node),
        groups_(node.attribute<int64_t>("group")),
        output_padding_(node.attributes<int64_t>("output_padding")),
        has_output_shape_(!node.attributes<int64_t>("output_shape").empty()),
        is_transposed_(node.op() == "ConvTranspose") {}

  State resize(sdk::ResizeContext& context) const {
    const sdk::Dims input = context.input(0).dims();
    const sdk::Dims output = context.output(0).dims();
    const sdk::Dims kernel = context.input(1).dims().subspan(2);
    const SlidingWindow window(
        is_transposed_
            ? window_.resolve_transposed(input, output, kernel, output_padding_, has_output_shape_)
            : window_.resolve(input, output, kernel),
        is_transposed_);
    return {FilterBank(context, window, groups_, /*bias_input=*/2),
            context.reserve_scratch(window.taps * sizeof(Block<int64_t>))};
  }

  static void run(sdk::RunContext& context, const State& state) {
    visit_sum_type(context.output(0).dtype(),
                   [&]<class Sum>(Sum) { convolve<Sum>(context, state); });
  }

 private:
  template <class Sum>
  static void convolve(const sdk::RunContext& context, const State& state) {
    const SlidingWindow& window = state.filters.window();
    const Reader<Sum> input(context.input(0));
    const int64_t channels = context.input(0).dim(1);
    auto* sources = context.scratch<Block<int64_t>>(state.sources_offset);
    const auto read_patches = [&](int64_t image, int64_t channel, Block<Sum>* rows) {
      const int64_t start = (image * channels + channel) * window.input_size;
      for (int64_t tap = 0; tap < window.taps; ++tap) {
        for (int64_t i = 0; i < block_size; ++i) {
          rows[tap][i] = sources[tap][i] < 0 ? 0 : input[start + sources[tap][i]];
        }
      }
    };
    for (int64_t first = 0; first < window.output_size; first += block_size) {
      window.tabulate(first, sources);
      state.filters.apply<Sum>(context, first, read_patches);
    }
  }

  sdk::Window window_;
  int64_t groups_;
  std::vector<int64_t> output_padding_;
  bool has_output_shape_;
  bool is_transposed_;
};

}  // namespace

void add_convolutions(sdk::Backend& backend) {
  backend.add_kernel<Convolution>("Conv", TENON_DTYPE_ANY);
  backend.add_kernel<Convolution>("ConvTranspose", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
