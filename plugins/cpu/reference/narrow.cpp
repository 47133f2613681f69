// Widen and Narrow, the conversions from and to the narrow dtypes.
#include <tenon/sdk/narrow.hpp>

#include <array>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

struct Widen {
  static constexpr bool takes_quantised = true;

  explicit Widen(const sdk::Node& node) : bits(sdk::dtype_info(node.input(0).dtype()).bits) {
    for (unsigned code = 0; code < 1U << bits; ++code) {
      numbers[code] = sdk::decode_narrow(node.input(0).dtype(), code);
    }
  }

  void run(sdk::RunContext& context) const {
    const std::byte* codes = context.input(0).bytes();
    const std::span<float> output = context.output<float>(0);
    for (size_t i = 0; i < output.size(); ++i) output[i] = numbers[sdk::load_code(codes, bits, i)];
  }

  size_t bits;
  std::array<float, 256> numbers{};
};

struct Narrow {
  static constexpr bool takes_quantised = true;

  explicit Narrow(const sdk::Node& node)
      : how{node.attribute<int64_t>("saturate") != 0,
            node.choice<sdk::Narrowing::Mode>("round_mode", {"up", "down", "nearest"})} {}

  void run(sdk::RunContext& context) const {
    const Reader<double> input(context.input(0));
    const sdk::Tensor output = context.output(0);
    const int64_t count = output.count();
    // The bits past the last element are zero too.
    std::fill_n(output.bytes(), sdk::byte_size(output.dtype(), static_cast<size_t>(count)),
                std::byte{0});
    for (int64_t i = 0; i < count; ++i) {
      sdk::store_narrow(output.bytes(), output.dtype(), static_cast<size_t>(i), input[i], how);
    }
  }

  sdk::Narrowing how;
};

}  // namespace

void add_narrow_casts(sdk::Backend& backend) {
  backend.add_kernel<Widen>("Widen", TENON_FLOAT32);
  backend.add_kernel<Narrow>("Narrow", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
