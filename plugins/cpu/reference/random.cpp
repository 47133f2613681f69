// Random: uniform or normal numbers. The engine and the arithmetic are fixed, so a seed gives the
// same numbers with every standard library.
#include <numbers>
#include <random>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

/// In [0, 1).
double unit(std::mt19937_64& engine) {
  return static_cast<double>(engine() >> 11) * 0x1p-53;
}

/// The Box-Muller transform.
double standard_normal(std::mt19937_64& engine) {
  const double radius = std::sqrt(-2 * std::log(1 - unit(engine)));
  return radius * std::cos(2 * std::numbers::pi * unit(engine));
}

class Random {
 public:
  explicit Random(const sdk::Node& node)
      : is_normal_(node.attribute<std::string>("kind") == "normal"),
        a_(node.attribute<double>("a")),
        b_(node.attribute<double>("b")) {}

  void run(sdk::RunContext& context) const {
    std::mt19937_64 engine(context.seed());
    const Writer<double> output(context.output(0));
    const Reader<double> rounded(context.output(0));
    for (int64_t i = 0, count = context.output(0).count(); i < count; ++i) {
      output.set(i, is_normal_ ? a_ + b_ * standard_normal(engine) : a_ + (b_ - a_) * unit(engine));
      // A uniform number may round up to the bound that it must stay below.
      if (!is_normal_ && a_ < b_ && rounded[i] >= b_) output.set(i, a_);
    }
  }

 private:
  bool is_normal_;
  double a_;
  double b_;
};

}  // namespace

void add_random(sdk::Backend& backend) {
  backend.add_kernel<Random>("Random", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
