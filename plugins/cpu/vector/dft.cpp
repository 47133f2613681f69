// The forward DFT on float32, with one signal in each lane of a vector.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "cpu/vector/dft.hpp"
#include "cpu/vector/kernels.hpp"
#include "cpu/vector/lines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/dft.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace rows;

/// A buffer has, for each sample, a vector of real parts and then one of imaginary parts.
constexpr int64_t sample_floats = 2 * lanes;

/// A stage of Stockham's form, which needs no reordering. It splits each of `ways` interleaved
/// transforms into `radix` shorter ones.
void split_transforms(const FourierFactors& factors, int64_t radix, int64_t ways, const float* from,
                      float* to) {
  const int64_t length = std::ssize(factors.roots);
  const int64_t gap = length / radix;
  for (int64_t first = 0; first < gap; first += ways) {
    for (int64_t part = 0; part < radix; ++part) {
      for (int64_t way = 0; way < ways; ++way, to += sample_floats) {
        Floats real = hn::Zero(d);
        Floats imaginary = hn::Zero(d);
        int64_t turn = part * first;
        for (int64_t i = first + way; i < length; i += gap) {
          const auto [cosine, sine] = factors.roots[static_cast<size_t>(turn)];
          const Floats x = hn::Load(d, from + i * sample_floats);
          const Floats y = hn::Load(d, from + i * sample_floats + lanes);
          real = hn::MulAdd(x, hn::Set(d, cosine), hn::MulAdd(y, hn::Set(d, sine), real));
          imaginary =
              hn::MulAdd(y, hn::Set(d, cosine), hn::NegMulAdd(x, hn::Set(d, sine), imaginary));
          turn += part * gap;
          if (turn >= length) turn -= length;
        }
        hn::Store(real, d, to);
        hn::Store(imaginary, d, to + lanes);
      }
    }
  }
}

/// Transforms the signals from `first` up to `end`.
void transform_signals(const FourierFactors& factors, const Signals<const float>& input,
                       const Signals<float>& output, int64_t first, int64_t end, float* scratch) {
  const int64_t length = std::ssize(factors.roots);
  for (; first < end; first += lanes) {
    const int64_t count = std::min(lanes, end - first);
    float* now = scratch;
    float* next = scratch + length * sample_floats;
    std::fill(now, next, 0.0F);
    for (int64_t lane = 0; lane < count; ++lane) {
      const float* sample = input.start(first + lane);
      for (int64_t i = 0; i < std::min(length, input.shape.size); ++i, sample += input.stride()) {
        now[i * sample_floats + lane] = sample[0];
        if (input.parts == 2) now[i * sample_floats + lanes + lane] = sample[1];
      }
    }
    int64_t ways = 1;
    for (const int64_t radix : factors.radices) {
      split_transforms(factors, radix, ways, now, next);
      std::swap(now, next);
      ways *= radix;
    }
    for (int64_t lane = 0; lane < count; ++lane) {
      float* bin = output.start(first + lane);
      for (int64_t i = 0; i < output.shape.size; ++i, bin += output.stride()) {
        bin[0] = now[i * sample_floats + lane];
        bin[1] = now[i * sample_floats + lanes + lane];
      }
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

HWY_EXPORT(transform_signals);

class Dft {
 public:
  static constexpr const char* name = "dft";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.attribute<bool>("inverse")) return offer.decline("the transform is inverse");
    const int64_t length = known_length(node);
    if (length < 1) return offer.decline("the length is not known");
    if (length > longest) return offer.decline("the length is over 16,384");
    if (radices_of(length).empty()) return offer.decline("the length has a prime factor over 13");
    offer_cost(node, offer, 16 * std::log2(2 * static_cast<double>(length)));
  }

  explicit Dft(const sdk::Node& node) : axis_(axis_of(node)) {
    const int64_t length = known_length(node);
    factors_.radices = radices_of(length);
    for (int64_t i = 0; i < length; ++i) {
      const double angle =
          2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
      factors_.roots.push_back(
          {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
    }
  }

  void resize(sdk::ResizeContext& context) const {
    context.reserve_scratch(context.thread_count() * scratch_floats() * sizeof(float));
  }

  void run(sdk::RunContext& context) const {
    const auto input = signals<const float>(context.input(0));
    const auto output = signals<float>(context.output(0));
    const int64_t count = output.shape.outer * output.shape.inner;
    // Short signals go to a thread in larger groups.
    const int64_t group = most_lanes * sdk::ceil_div(int64_t{256}, std::ssize(factors_.roots));
    const auto tasks = static_cast<size_t>(sdk::ceil_div(count, group));
    context.parallel_tasks(tasks, [&](size_t task, size_t worker) {
      const int64_t first = static_cast<int64_t>(task) * group;
      TENON_DISPATCH(transform_signals)(factors_, input, output, first,
                                        std::min(first + group, count),
                                        context.scratch<float>() + worker * scratch_floats());
    });
  }

 private:
  static constexpr int64_t longest = 16384;
  static constexpr int64_t most_lanes = 16;

  static int64_t constant_integer(const sdk::Node& node, size_t i) {
    return node.input(i).dtype() == TENON_INT32 ? node.constant<int32_t>(i)[0]
                                                : node.constant<int64_t>(i)[0];
  }

  static int64_t axis_of(const sdk::Node& node) {
    const int64_t axis = node.has_input(2) ? constant_integer(node, 2) : -2;
    return axis < 0 ? axis + node.input(0).rank() : axis;
  }

  /// Negative unless both it and the axis are known.
  static int64_t known_length(const sdk::Node& node) {
    const auto is_variable = [&](size_t i) {
      return node.has_input(i) && !node.input(i).is_constant();
    };
    if (node.input(0).rank() < 0 || is_variable(1) || is_variable(2)) return -1;
    return node.has_input(1) ? constant_integer(node, 1)
                             : node.input(0).dims()[static_cast<size_t>(axis_of(node))];
  }

  /// A stage takes `radix` products for each sample, so there are none if one would be large.
  static std::vector<int64_t> radices_of(int64_t length) {
    if (length == 1) return {1};
    std::vector<int64_t> radices;
    for (const int64_t radix : {4, 2, 3, 5, 7, 11, 13}) {
      for (; length % radix == 0; length /= radix) radices.push_back(radix);
    }
    return length == 1 ? radices : std::vector<int64_t>();
  }

  /// Two buffers of complex numbers.
  size_t scratch_floats() const { return 4 * most_lanes * factors_.roots.size(); }

  template <class Float>
  Signals<Float> signals(const sdk::Tensor& tensor) const {
    return {tensor.data<Float>(), {tensor.dims().first(tensor.rank() - 1), axis_}, tensor.dim(-1)};
  }

  int64_t axis_;
  FourierFactors factors_;
};

}  // namespace

void add_dft(sdk::Backend& backend) {
  backend.add_kernel<Dft>("DFT", TENON_FLOAT32);
}

}  // namespace tenon::cpu
#endif
