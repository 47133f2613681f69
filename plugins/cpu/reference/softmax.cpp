// Softmax and its logarithm along one axis.
#include <algorithm>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/lines.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

struct Softmax {
  explicit Softmax(const sdk::Node& node)
      : axis(node.attribute<int64_t>("axis")), is_log(node.attribute<bool>("log")) {}

  void run(sdk::RunContext& context) const {
    const Reader<double> input(context.input(0));
    const Writer<double> output(context.output(0));
    const Lines lines(context.input(0).dims(), axis);
    for (int64_t i = 0; i < lines.count(); ++i) normalise(input, output, lines[i]);
  }

  void normalise(const Reader<double>& input, const Writer<double>& output,
                 const Line& line) const {
    double highest = input[line[0]];
    for (int64_t i = 1; i < line.size; ++i) highest = std::max(highest, input[line[i]]);
    double sum = 0;
    for (int64_t i = 0; i < line.size; ++i) sum += std::exp(input[line[i]] - highest);
    const double log_sum = std::log(sum);
    for (int64_t i = 0; i < line.size; ++i) {
      const double shifted = input[line[i]] - highest;
      output.set(line[i], is_log ? shifted - log_sum : std::exp(shifted) / sum);
    }
  }

  int64_t axis;
  bool is_log;
};

}  // namespace

void add_softmax(sdk::Backend& backend) {
  backend.add_kernel<Softmax>("Softmax", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
