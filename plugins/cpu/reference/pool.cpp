// Pool: the maximum, average or Lp norm of each window. Padding never wins a maximum.
#include "cpu/reference/interpolation.hpp"
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/sliding_window.hpp"

namespace tenon::reference {
namespace {

/// Calls `visitor(input_start, output_index, source_of_tap)` for each window of each channel.
template <class Visitor>
void visit_windows(const sdk::RunContext& context, const SlidingWindow& window,
                   const Visitor& visitor) {
  auto* sources = context.scratch<Block<int64_t>>();
  const int64_t planes = context.output(0).count() / window.output_size;
  for (int64_t first = 0; first < window.output_size; first += block_size) {
    window.tabulate(first, sources);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t i = 0; i < std::min(block_size, window.output_size - first); ++i) {
        visitor(plane * window.input_size, plane * window.output_size + first + i,
                [&](int64_t tap) { return sources[tap][i]; });
      }
    }
  }
}

int64_t to_column_major(int64_t position, const SlidingWindow& window) {
  int64_t result = 0;
  for (auto axis = window.axes.rbegin(); axis != window.axes.rend(); ++axis) {
    result = result * axis->input + position % axis->input;
    position /= axis->input;
  }
  return result;
}

class Pool {
 public:
  explicit Pool(const sdk::Node& node)
      : window_(node),
        kernel_shape_(node.attributes<int64_t>("kernel_shape")),
        kind_(node.choice<Kind>("kind", {"max", "average", "lp"})),
        counts_padding_(node.attribute<bool>("count_include_pad")),
        column_major_(node.attribute<bool>("storage_order")),
        power_(kind_ == Kind::lp ? node.attribute<double>("p") : 1) {}

  SlidingWindow resize(sdk::ResizeContext& context) const {
    SlidingWindow window(
        window_.resolve(context.input(0).dims(), context.output(0).dims(), kernel_shape_));
    context.reserve_scratch(window.taps * sizeof(Block<int64_t>));
    return window;
  }

  void run(sdk::RunContext& context, const SlidingWindow& window) const {
    if (kind_ != Kind::max) return pool_sums(context, window);
    visit_wide(context.output(0).dtype(),
               [&]<class Wide>(Wide) { pool_maxima<Wide>(context, window); });
  }

 private:
  enum class Kind : uint8_t { max, average, lp };

  /// A window of padding alone gives the lowest value, at index -1.
  template <class Wide>
  void pool_maxima(const sdk::RunContext& context, const SlidingWindow& window) const {
    const Reader<Wide> input(context.input(0));
    const Writer<Wide> output(context.output(0));
    int64_t* indices = context.has_output(1) ? context.output(1).data<int64_t>() : nullptr;
    const auto lowest = extreme_of_nothing<Wide>(context.output(0).dtype(), /*is_max=*/true);
    visit_windows(context, window, [&](int64_t start, int64_t index, const auto& source_of) {
      Wide best = lowest;
      int64_t winner = -1;
      for (int64_t tap = 0; tap < window.taps; ++tap) {
        if (source_of(tap) < 0) continue;
        const Wide value = input[start + source_of(tap)];
        if (winner >= 0 && !beats(value, best, /*is_max=*/true)) continue;
        best = value;
        winner = source_of(tap);
      }
      output.set(index, best);
      if (indices == nullptr) return;
      indices[index] =
          winner < 0 ? -1 : start + (column_major_ ? to_column_major(winner, window) : winner);
    });
  }

  void pool_sums(const sdk::RunContext& context, const SlidingWindow& window) const {
    const Reader<double> input(context.input(0));
    const RoundingWriter output(context.output(0));
    visit_windows(context, window, [&](int64_t start, int64_t index, const auto& source_of) {
      double sum = 0;
      double count = 0;
      for (int64_t tap = 0; tap < window.taps; ++tap) {
        if (counts_padding_ && source_of(tap) == SlidingWindow::padding) ++count;
        if (source_of(tap) < 0) continue;
        const double value = input[start + source_of(tap)];
        sum += kind_ == Kind::lp ? std::pow(std::abs(value), power_) : value;
        ++count;
      }
      output.set(index, kind_ == Kind::lp ? std::pow(sum, 1 / power_) : sum / std::max(count, 1.0));
    });
  }

  sdk::Window window_;
  std::vector<int64_t> kernel_shape_;
  Kind kind_;
  bool counts_padding_;
  bool column_major_;
  double power_;
};

}  // namespace

void add_pool(sdk::Backend& backend) {
  backend.add_kernel<Pool>("Pool", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
