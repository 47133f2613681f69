// MelWeightMatrix: a triangle over the bins of a spectrum for each band of the mel scale.
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

double to_mel(double hertz) {
  return 2595 * std::log10(1 + hertz / 700);
}

double to_hertz(double mel) {
  return 700 * (std::pow(10, mel / 2595) - 1);
}

double triangle(double bin, double left, double peak, double right) {
  if (bin == peak) return 1;
  if (bin <= left || bin >= right) return 0;
  return bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak);
}

struct MelWeightMatrix {
  static void run(sdk::RunContext& context) {
    const auto dft_length = context.input(1).read<double>(0);
    const auto sample_rate = context.input(2).read<double>(0);
    const double lowest = to_mel(context.input(3).read<double>(0));
    const double highest = to_mel(context.input(4).read<double>(0));
    if (!(sample_rate > 0 && lowest >= 0 && highest >= lowest && std::isfinite(highest))) {
      sdk::fail(TENON_ERROR_INVALID_INPUT,
                "sample_rate must be positive, and the edges must rise from 0 Hz or more");
    }
    const int64_t bins = context.output(0).dim(0);
    const int64_t bands = context.output(0).dim(1);
    const double step = (highest - lowest) / static_cast<double>(bands + 2);
    const auto edge = [&](int64_t i) {
      return std::floor((dft_length + 1) * to_hertz(lowest + static_cast<double>(i) * step) /
                        sample_rate);
    };
    const Writer<double> output(context.output(0));
    for (int64_t band = 0; band < bands; ++band) {
      const double left = edge(band);
      const double peak = edge(band + 1);
      const double right = edge(band + 2);
      for (int64_t bin = 0; bin < bins; ++bin) {
        output.set(bin * bands + band, triangle(static_cast<double>(bin), left, peak, right));
      }
    }
  }
};

}  // namespace

void add_mel_weight_matrix(sdk::Backend& backend) {
  backend.add_kernel<MelWeightMatrix>("MelWeightMatrix", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
