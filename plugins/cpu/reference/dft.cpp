// DFT: forward or inverse, of real or complex signals, whole or one-sided.
#include <algorithm>

#include "cpu/reference/fourier.hpp"
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/lines.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

class Dft {
 public:
  /// Lines count whole numbers: the last axis, of their real and imaginary parts, is left out.
  struct State {
    Lines sources;
    Lines targets;
    FourierTransform transform;
  };

  explicit Dft(const sdk::Node& node)
      : is_inverse_(node.attribute<bool>("inverse")),
        is_one_sided_(node.attribute<bool>("onesided")) {}

  State resize(sdk::ResizeContext& context) const {
    const size_t rank = context.input(0).rank();
    const sdk::Dims input = context.input(0).dims().first(rank - 1);
    const sdk::Dims output = context.output(0).dims().first(rank - 1);
    int64_t axis = context.has_input(2) ? context.input(2).read<int64_t>(0) : -2;
    if (axis < 0) axis += static_cast<int64_t>(rank);
    const int64_t usual_length = is_inverse_ ? output[axis] : input[axis];
    const int64_t length = context.has_input(1) ? context.input(1).read<int64_t>(0) : usual_length;
    State state{Lines(input, axis), Lines(output, axis), FourierTransform(length)};
    context.reserve_scratch(state.transform.buffer_length() * sizeof(Complex));
    return state;
  }

  /// The inverse transform is the forward one between two conjugations, over the length.
  void run(sdk::RunContext& context, const State& state) const {
    const std::span<Complex> signal(context.scratch<Complex>(), state.transform.length());
    for (int64_t i = 0; i < state.targets.count(); ++i) {
      read(context.input(0), state.sources[i], signal);
      state.transform.forward(signal.data());
      write(signal, context.output(0), state.targets[i]);
    }
  }

 private:
  void read(const sdk::Tensor& tensor, const Line& line, std::span<Complex> signal) const {
    const Reader<double> input(tensor);
    const int64_t parts = tensor.dim(-1);
    const int64_t length = std::ssize(signal);
    const int64_t given = is_inverse_ && is_one_sided_ ? length / 2 + 1 : length;
    std::fill(signal.begin(), signal.end(), 0);
    for (int64_t i = 0; i < std::min(given, line.size); ++i) {
      const Complex value(input[line[i] * parts], parts == 2 ? input[line[i] * parts + 1] : 0);
      signal[i] = is_inverse_ ? std::conj(value) : value;
    }
    for (int64_t i = given; i < length; ++i) signal[i] = std::conj(signal[length - i]);
  }

  void write(std::span<const Complex> signal, const sdk::Tensor& tensor, const Line& line) const {
    const Writer<double> output(tensor);
    const int64_t parts = tensor.dim(-1);
    for (int64_t i = 0; i < line.size; ++i) {
      const Complex value =
          is_inverse_ ? std::conj(signal[i]) / static_cast<double>(signal.size()) : signal[i];
      output.set(line[i] * parts, value.real());
      if (parts == 2) output.set(line[i] * parts + 1, value.imag());
    }
  }

  bool is_inverse_;
  bool is_one_sided_;
};

}  // namespace

void add_dft(sdk::Backend& backend) {
  backend.add_kernel<Dft>("DFT", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
