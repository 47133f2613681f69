// CumSum and CumProd.
#include "cpu/reference/kernels.hpp"
#include "cpu/reference/lines.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

struct Cumulative {
  explicit Cumulative(const sdk::Node& node)
      : is_product(node.op() == "CumProd"),
        is_exclusive(node.attribute<bool>("exclusive")),
        is_reversed(node.attribute<bool>("reverse")) {}

  void run(sdk::RunContext& context) const {
    const Lines lines(context.input(0).dims(), context.input(1).read<int64_t>(0));
    visit_sum_type(context.output(0).dtype(), [&]<class Sum>(Sum) {
      const Reader<Sum> input(context.input(0));
      const Writer<Sum> output(context.output(0));
      for (int64_t i = 0; i < lines.count(); ++i) accumulate(input, output, lines[i]);
    });
  }

  template <class Sum>
  void accumulate(const Reader<Sum>& input, const Writer<Sum>& output, const Line& line) const {
    Sum total = is_product ? 1 : 0;
    for (int64_t i = 0; i < line.size; ++i) {
      const int64_t index = line[is_reversed ? line.size - 1 - i : i];
      const Sum before = total;
      total = is_product ? total * input[index] : total + input[index];
      output.set(index, is_exclusive ? before : total);
    }
  }

  bool is_product;
  bool is_exclusive;
  bool is_reversed;
};

}  // namespace

void add_cumulative_ops(sdk::Backend& backend) {
  backend.add_kernel<Cumulative>("CumSum", TENON_DTYPE_ANY);
  backend.add_kernel<Cumulative>("CumProd", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
