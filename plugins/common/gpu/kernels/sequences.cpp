// Range, CumSum and CumProd, for every dtype.
#include "common/gpu/kernels/kernels.hpp"
#include "common/gpu/kernels/teams.hpp"

namespace tenon::gpu {
namespace {

struct Range : Tunable<1> {
  using Tunable::Tunable;

  Launches resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    Launch launch(context, arithmetic_source(output.dtype()).file("kernels/range.cl"), "range");
    launch.output(0);
    for (const sdk::Tensor& number : {context.input(0), context.input(2)}) {
      if (output.dtype() == TENON_FLOAT64) {
        launch.value(number.read<double>(0));
      } else if (sdk::is_float(output.dtype())) {
        launch.value(number.read<float>(0));
      } else {
        launch.value(number.read<int64_t>(0));
      }
    }
    launch.index(output.count()).over(output.count(), share(context).items);
    return launch;
  }
};

class Scan : public TeamWork {
 public:
  Scan(const sdk::Node& node, const sdk::Environment& environment)
      : TeamWork(node, environment),
        is_product_(node.op() == "CumProd"),
        is_exclusive_(node.attribute<bool>("exclusive")),
        is_reversed_(node.attribute<bool>("reverse")) {}

  Launches resize(sdk::ResizeContext& context) const {
    const Teams teams = teams_for(context);
    Source source = teams.source(context.output(0).dtype());
    source.define("COMBINE", is_product_ ? "MULTIPLY" : "ADD").define("IDENTITY", is_product_);
    Launch launch(context, source.file("kernels/scan.cl"), "scan");
    launch.input(0).output(0).integers({is_exclusive_, is_reversed_});
    teams.form(launch, {context.input(0).dims(), context.input(1).read<int64_t>(0)});
    return launch;
  }

 private:
  bool is_product_;
  bool is_exclusive_;
  bool is_reversed_;
};

}  // namespace

void add_sequences(const Registry& registry) {
  registry.add<Range>("Range");
  registry.add<Scan>("CumSum");
  registry.add<Scan>("CumProd");
}

}  // namespace tenon::gpu
