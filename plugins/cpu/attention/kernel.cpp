// The kernel for ScaledAttention, which picks one of two algorithms for each set of shapes.
#include <variant>

#include "common/cost.hpp"
#include "cpu/attention/by_rows.hpp"
#include "cpu/attention/tiled.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/scratch.hpp"

namespace tenon::cpu {
namespace attention {
namespace {

class Attention {
 public:
  static constexpr const char* name = "attention";

  using Algorithm = std::variant<Tiled, ByRows>;

  struct State {
    Problem problem;
    Algorithm algorithm;
    ScratchFloats scratch;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const sdk::Dims keys = node.input(1).hint();
    if (node.input(0).rank() != 4 || keys.size() != 4) return offer.decline("needs known ranks");
    for (size_t i = 0; i < node.input_count(); ++i) offer.allow_strides(i);
    const double elements = common::hint_count(node.input(0)) + common::hint_count(node.output(0));
    const double flops = 2 * elements * static_cast<double>(keys[2]);
    offer.set_cost(
        common::estimate_cost(flops, common::hint_bytes(node), offer.thread_count(), 0.7));
  }

  explicit Attention(const sdk::Node& node)
      : rules_{.scale = node.attribute<float>("scale"),
               .softcap = node.attribute<float>("softcap"),
               .is_causal = node.attribute<int64_t>("causal") != 0,
               .window = node.attribute<int64_t>("window")} {}

  State resize(sdk::ResizeContext& context) const {
    Problem problem = rules_;
    problem.batch = context.input(0).dim(0);
    problem.heads = context.input(0).dim(1);
    problem.queries = context.input(0).dim(2);
    problem.size = context.input(0).dim(3);
    problem.groups = context.input(1).dim(1);
    problem.keys = context.input(1).dim(2);
    problem.value_size = context.input(2).dim(3);

    const auto threads = static_cast<int64_t>(context.thread_count());
    const bool by_rows = ByRows::suits(problem, context);
    context.set_algorithm(by_rows ? "by rows" : "tiled");
    Algorithm algorithm =
        by_rows ? Algorithm(ByRows(problem, threads)) : Algorithm(Tiled(problem, threads));
    const auto reserve = [&](const auto& chosen) {
      return ScratchFloats::per_worker(context, chosen.scratch_floats(), chosen.grid().threaded);
    };
    const ScratchFloats scratch = std::visit(reserve, algorithm);
    return {problem, algorithm, scratch};
  }

  static void run(sdk::RunContext& context, const State& state) {
    const Tensors tensors(state.problem, context);
    const auto run_tasks = [&](const auto& chosen) {
      chosen.grid().run(context, [&](const gemm::Task& task, int64_t worker) {
        chosen.run(task, tensors, state.scratch.find(context, worker));
      });
    };
    std::visit(run_tasks, state.algorithm);
  }

 private:
  Problem rules_;
};

}  // namespace
}  // namespace attention

void add_attention(sdk::Backend& backend) {
  backend.add_kernel<attention::Attention>("ScaledAttention", TENON_FLOAT32);
}

}  // namespace tenon::cpu
