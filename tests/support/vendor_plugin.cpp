// A vendor's backends: four with a format of their own, in each kind of memory and with and without
// a kernel that converts, and two that decline when they prepare.
#include <tenon/plugin.hpp>

#include <algorithm>
#include <cmath>

#include "../../sdk/examples/npu/device.hpp"

namespace {

using namespace tenon::sdk;

float* floats(const Tensor& tensor) {
  const bool is_on_device = tensor.abi().on_device != nullptr;
  return reinterpret_cast<float*>(is_on_device ? npu::address(tensor.memory(), tensor.offset())
                                               : tensor.bytes());
}

/// A header and then the elements, last first: whoever takes it for plain gets place or size wrong.
struct Reversed {
  static constexpr int64_t header = 20;

  static size_t byte_size(tenon_dtype dtype, Dims dims) {
    return tenon::sdk::byte_size(dtype, static_cast<size_t>(header + product(dims)));
  }

  static void pack(const Tensor& plain, const Tensor& packed) {
    std::reverse_copy(floats(plain), floats(plain) + plain.count(), floats(packed) + header);
  }

  static void unpack(const Tensor& packed, const Tensor& plain) {
    const float* first = floats(packed) + header;
    std::reverse_copy(first, first + plain.count(), floats(plain));
  }
};

struct ReversedByKernel : Reversed {
  static void convert(RunContext& context) {
    context.log(TENON_LOG_DEBUG, "convert");
    const auto function = context.input(0).format() == TENON_FORMAT_PLAIN ? pack : unpack;
    function(context.input(0), context.output(0));
  }
};

/// For operands of one shape and format.
template <float (*function)(float, float)>
struct Pointwise {
  static void accept(const Node& node, Offer& offer) {
    for (size_t i = 0; i < node.input_count(); ++i) offer.set_input_format(i, offer.format());
    offer.allow_in_place(0);
  }

  void run(RunContext& context) const {
    const Tensor out = context.output(0);
    const int64_t first = out.format() == TENON_FORMAT_PLAIN ? 0 : Reversed::header;
    const float* a = floats(context.input(0)) + first;
    const float* b = floats(context.input(context.input_count() - 1)) + first;
    std::transform(a, a + out.count(), b, floats(out) + first, function);
  }
};

float negate(float x, float /*same*/) {
  return -x;
}

float round_down(float x, float /*same*/) {
  return std::floor(x);
}

float add(float a, float b) {
  return a + b;
}

/// Free in its own format, and as dear in plain as one and a half conversions.
struct Add : Pointwise<add> {
  static void accept(const Node& node, Offer& offer) {
    Pointwise::accept(node, offer);
    const auto bytes = static_cast<double>(product(node.output(0).hint())) * sizeof(float);
    offer.set_cost(offer.format() == TENON_FORMAT_PLAIN ? 1.5 * 2 * bytes / 16 : 0);
  }
};

template <class Layout>
tenon_format add_mirror_kernels(Backend backend) {
  const tenon_format reversed = add_format<Layout>(backend, "reversed");
  backend.add_kernel<Pointwise<negate>>("Neg", TENON_FLOAT32, reversed);
  backend.add_kernel<Pointwise<round_down>>("Floor", TENON_FLOAT32, TENON_FORMAT_PLAIN);
  backend.add_kernel<Add>("Add", TENON_FLOAT32, reversed);
  backend.add_kernel<Add>("Add", TENON_FLOAT32, TENON_FORMAT_PLAIN);
  return reversed;
}

/// Supports the ops that its option `ops` names, and then declines, listing the parts it was given.
struct Viewer {
  static constexpr bool takes_quantised = true;

  /// The first scale and zero point, as "[1/4,3]".
  static std::string describe(const Operand& operand) {
    const tenon_quantisation* given = operand.quantisation();
    if (given == nullptr) return "";
    return text("[1/", std::lround(1 / given->scales[0]), ",",
                given->zero_points == nullptr ? 0 : given->zero_points[0], "]");
  }

  static std::string objection(const Node& node, const Environment& environment) {
    const std::string ops = text("+", environment.option("ops"), "+");
    return ops.find(text("+", node.op(), "+")) == std::string::npos ? "not listed" : "";
  }

  explicit Viewer(const Node& partition) {
    std::string ops;
    for (size_t i = 0; i < partition.part_count(); ++i) {
      const Node part = partition.part(i);
      ops += text(" ", part.op());
      for (size_t j = 0; part.has_input(j); ++j) ops += describe(part.input(j));
      ops += describe(part.output(0));
    }
    fail(TENON_ERROR_UNSUPPORTED, "saw", ops);
  }

  void run(RunContext& /*context*/) const { fail(TENON_ERROR_PLUGIN, "it never prepares"); }
};

/// Declines or fails late, as its node's name says.
struct Balker : Pointwise<negate> {
  explicit Balker(const Node& node) {
    if (node.name().starts_with("declined")) fail(TENON_ERROR_UNSUPPORTED, "the compiler gave up");
    if (node.name() == "failed") fail(TENON_ERROR_PLUGIN, "the driver is gone");
  }
};

}  // namespace

TENON_PLUGIN("vendor", "1.0.0", plugin) {
  const BackendOptions on_request{.kind = TENON_BACKEND_ON_REQUEST};
  const tenon_format mirrors =
      add_mirror_kernels<Reversed>(plugin.add_backend("mirror", on_request));
  add_mirror_kernels<ReversedByKernel>(plugin.add_backend("mirror-kernel", on_request));
  add_mirror_kernels<Reversed>(plugin.add_device_backend<npu::Device>("card"));
  add_mirror_kernels<ReversedByKernel>(plugin.add_device_backend<npu::Device>("card-kernel"));

  plugin.add_backend("borrower", on_request)
      .add_kernel<Pointwise<negate>>("Neg", TENON_FLOAT32, mirrors);
  plugin.add_backend("balker", on_request).add_kernel<Balker>("Neg", TENON_FLOAT32);
  add_partition_kernel<Viewer>(
      plugin.add_backend("viewer", {.kind = TENON_BACKEND_ON_REQUEST, .option_keys = "ops"}),
      TENON_DTYPE_ANY);
}
