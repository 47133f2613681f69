// Linear with a float input and quantised weights, which stay integers in memory.
#include "common/cost.hpp"
#include "common/gemm/gemm.hpp"
#include "common/vnni.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/product_epilogue.hpp"
#include "cpu/dense/scratch.hpp"
#include "cpu/weights/strips.hpp"

namespace tenon::cpu::weights {
namespace {

constexpr size_t bias_input = 2;
constexpr size_t operand_count = 3;

enum class Route : uint8_t { float_strips, integer_strips, panels };

Route choose_route(const Layout& layout, bool may_round, int64_t m) {
  const bool is_few = m <= gemm::tile_rows;
  // Summed by halves, 8-bit codes take as many instructions as floats do.
  if (may_round && (is_few || layout.bits == 4 || common::has_vnni())) return Route::integer_strips;
  return is_few ? Route::float_strips : Route::panels;
}

/// Nanoseconds to fetch and decode one weight.
double weight_time(const Layout& layout) {
  return common::traffic_nanoseconds(static_cast<double>(layout.bits + 1) / 8);
}

class WeightOnlyLinear {
 public:
  static constexpr const char* name = "linear-weight-only";
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  struct State {
    Route route;
    Staging staging;
    int64_t pass_chunks;  ///< for panels: the part of k in one pass over the output
    gemm::Grid grid;
    ScratchFloats scratch;  ///< the staged input, or each worker's panel
    ProductEpilogue epilogue;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (const std::string refusal = Layout::refusal(node); !refusal.empty()) {
      return offer.decline(refusal);
    }
    for (const size_t i : {size_t{0}, bias_input}) {
      if (!node.has_input(i) || node.input(i).dtype() == TENON_FLOAT32) continue;
      return offer.decline("input ", i, " is not float32");
    }
    if (node.attribute<std::string>("rounding") == "tensor") {
      return offer.decline("it does not round the input as one tensor");
    }
    if (!accept_operands_and_epilogue(node, 1, offer)) return;
    offer.will_pack(1);
    const Layout layout(node);
    const double flops = 2 * common::hint_count(node.output(0)) * static_cast<double>(layout.k);
    const double time = common::arithmetic_nanoseconds(flops, 0.88) +
                        common::hint_count(node.input(1)) * weight_time(layout) +
                        epilogue_nanoseconds(node, operand_count);
    offer.set_cost(common::step_cost(time, offer.thread_count()));
  }

  WeightOnlyLinear(const sdk::Node& node, const sdk::Environment& environment)
      : weights_(node, environment),
        may_round_(node.attribute<std::string>("rounding") == "free" && can_round()),
        epilogue_(node.expression().begin(), node.expression().end()) {}

  State resize(sdk::ResizeContext& context) const {
    const Layout& layout = weights_.layout();
    const int64_t m = context.output(0).count() / layout.n;
    const Route route = choose_route(layout, may_round_, m);
    constexpr std::array algorithms = {"float strips", "integer strips", "panels"};
    context.set_algorithm(algorithms[static_cast<size_t>(route)]);
    const Staging staging(layout, route == Route::integer_strips);
    // A panel that few rows read should not leave the L1 cache.
    gemm::Cut passes{layout.chunks};
    passes.limit((m <= 64 ? 96 : 384) / layout.chunk);
    const int64_t depth = passes.longest() * layout.chunk;

    const bool has_panels = route == Route::panels;
    const int64_t width = has_panels ? gemm::panel_width() : tile_strips * common::vector_lanes();
    gemm::Grid grid{1, {m, gemm::tile_rows}, {layout.n, width}};
    grid.rows.limit(gemm::cached_floats() / (has_panels ? depth : staging.row_floats));
    grid.columns.limit(gemm::cached_floats() / grid.rows.longest());
    const auto k = static_cast<double>(layout.k);
    grid.share_among(
        static_cast<int64_t>(context.thread_count()),
        {k * gemm::multiply_add_time(), k * gemm::fetch_time / 8, k * weight_time(layout)});
    const ScratchFloats scratch =
        has_panels ? ScratchFloats::per_worker(context, depth * width, grid.threaded)
                   : ScratchFloats(context, m * staging.row_floats);
    const BiasPlace bias = context.has_input(bias_input) ? BiasPlace::none : BiasPlace::columns;
    return {route, staging, passes.longest(),
            grid,  scratch, ProductEpilogue(epilogue_, context, bias)};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const int64_t n = weights_.layout().n;
    const auto* a = context.input(0).data<const float>();
    StripProduct product{&weights_, state.staging, a, context.output(0).data<float>(),
                         state.epilogue.finish(context, n)};
    if (context.has_input(bias_input)) {
      product.finish.column_bias = context.input(bias_input).data<const float>();
    }
    if (state.route != Route::panels) product.a = stage(context, state, a);
    state.grid.run(context, [&](const gemm::Task& task, int64_t worker) {
      if (state.route == Route::panels) {
        multiply_panels(product, task, state.pass_chunks, state.scratch.find(context, worker));
      } else {
        multiply_strips(product, task);
      }
      apply_to_block(state.epilogue.remainder(), context, product.c, n, task.rows, task.columns);
    });
  }

 private:
  const float* stage(const sdk::RunContext& context, const State& state, const float* a) const {
    const Layout& layout = weights_.layout();
    float* staged = state.scratch.find(context);
    const size_t grain = common::grain_for(static_cast<double>(layout.k) / 2);
    const auto rows = static_cast<size_t>(state.grid.rows.size);
    context.parallel_for(rows, grain, [&](size_t begin, size_t end) {
      for (auto row = static_cast<int64_t>(begin); row < static_cast<int64_t>(end); ++row) {
        stage_row(layout, state.staging, a + row * layout.k,
                  staged + row * state.staging.row_floats);
      }
    });
    return staged;
  }

  /// The float32 tiles, on weights that are dequantised a panel at a time. `whole.a` is not staged.
  void multiply_panels(const StripProduct& whole, const gemm::Task& task, int64_t pass_chunks,
                       float* panel) const {
    const Layout& layout = weights_.layout();
    const int64_t width = gemm::panel_width();
    const int64_t row = task.rows.begin;
    gemm::PanelProduct product{.m = task.rows.size(), .b = panel, .c_stride = layout.n};
    for (int64_t chunk = 0; chunk < layout.chunks; chunk += pass_chunks) {
      const gemm::Range chunks{chunk, std::min(chunk + pass_chunks, layout.chunks)};
      const int64_t step = chunk * layout.chunk;
      product.k = std::min(chunks.end * layout.chunk, layout.k) - step;
      product.a = {whole.a + row * layout.k + step, layout.k, nullptr, gemm::adjacent_offsets()};
      product.accumulate = chunk != 0;
      for (int64_t column = task.columns.begin; column < task.columns.end; column += width) {
        product.n = std::min(width, task.columns.end - column);
        product.b_stride = gemm::padded_columns(product.n);
        product.c = whole.c + row * layout.n + column;
        if (chunks.end == layout.chunks) product.finish = whole.finish.from(row, column);
        dequantise_panel(weights_, chunks, {column, column + product.n}, panel);
        gemm::multiply_panel(product);
      }
    }
  }

  PackedMatrix weights_;
  bool may_round_;
  common::Instructions epilogue_;
};

}  // namespace
}  // namespace tenon::cpu::weights

namespace tenon::cpu {

void add_weight_only_linear(sdk::Backend& backend) {
  backend.add_kernel<weights::WeightOnlyLinear>("Linear", TENON_FLOAT32);
}

}  // namespace tenon::cpu
