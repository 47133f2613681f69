// Transposed convolution as one direct convolution for each phase of the stride.
//
// Tap t leads to output o only if t * dilation and o + pad leave the same remainder by the stride.
// So the outputs of one remainder, a *phase*, are an ordinary convolution with some of the taps in
// reverse order, and no multiplication is spent on the zeros between inputs. The output is cut
// into *cells* of stride x stride pixels, each of which has one pixel of every phase.
#include <numeric>

#include "bolt/algorithms/algorithm.hpp"
#include "bolt/layers/direct_layer.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/planning/split.hpp"
#include "bolt/simd/runs.hpp"

namespace tenon::bolt {
namespace {

/// One remainder on one axis.
struct AxisPhase {
  AxisPhase(const sdk::WindowAxis& axis, int64_t remainder)
      : tap_step(axis.stride / std::gcd(axis.stride, axis.dilation)),
        first_output(((remainder - axis.pad_begin) % axis.stride + axis.stride) % axis.stride) {
    window = {.input = axis.input, .kernel = 0, .dilation = axis.dilation * tap_step / axis.stride};
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      if (tap * axis.dilation % axis.stride != remainder) continue;
      last_tap = tap;
      ++window.kernel;
    }
    window.output = sdk::ceil_div(axis.output, axis.stride);
    window.pad_begin = (last_tap * axis.dilation - first_output - axis.pad_begin) / axis.stride;
  }

  int64_t last_tap = 0;
  int64_t tap_step;
  /// Its place in a cell.
  int64_t first_output;
  /// Of the ordinary convolution, whose kernel may be empty.
  sdk::WindowAxis window;
};

struct Phase {
  DirectShape shape(const Channels& channels) const {
    return {channels, rows.window.kernel, columns.window.kernel, false};
  }

  Geometry geometry() const { return {1, rows.window, columns.window}; }

  AxisPhase rows;
  AxisPhase columns;
};

std::vector<Phase> phases_of(const Geometry& geometry) {
  std::vector<Phase> phases;
  for (int64_t row = 0; row < geometry.rows.stride; ++row) {
    for (int64_t column = 0; column < geometry.columns.stride; ++column) {
      phases.push_back({{geometry.rows, row}, {geometry.columns, column}});
    }
  }
  return phases;
}

/// Positions are cells.
Split split_phases(const Channels& channels, const Conditions& conditions) {
  const Geometry& geometry = conditions.geometry;
  const std::vector<Phase> phases = phases_of(geometry);
  const Phase& first = phases.front();
  const DirectShape shape = first.shape(channels);
  const int64_t output_vectors = shape.sections * shape.panels().blocks * geometry.output_pixels();
  const double per_output =
      vector_nanoseconds(4) + conditions.epilogue_nanoseconds + access_nanoseconds(output_vectors);
  const int64_t depth =
      DirectShape(channels, geometry.rows.kernel, geometry.columns.kernel, false).depth();
  const auto task = [&](int64_t cells, int64_t blocks) {
    const double staging = Staging::nanoseconds(shape, first.geometry(), cells);
    const double each_phase = staging + static_cast<double>(cells * blocks) * per_output;
    return static_cast<double>(phases.size()) * each_phase +
           with_streamed_weights(product_nanoseconds(cells, depth, blocks), depth * blocks);
  };
  const int64_t cells = first.geometry().output_pixels();
  const int64_t cell_bytes = Staging::pixel_bytes(shape, first.geometry()) +
                             vector_bytes(std::ssize(phases) * shape.panels().blocks);
  constexpr int64_t shortest_strip = 56;
  return {{geometry.images * shape.sections, cells,
           std::max(conditions.budget / cell_bytes, shortest_strip), shape.panels(), task},
          conditions.threads};
}

/// Calls `body(row, columns)` for each row of cells that a range of them touches.
template <class Body>
void for_each_cell_row(const Geometry& geometry, Range cells, const Body& body) {
  const int64_t across = sdk::ceil_div(geometry.columns.output, geometry.columns.stride);
  for (int64_t row = cells.begin / across; row * across < cells.end; ++row) {
    body(row, Range{std::max<int64_t>(cells.begin - row * across, 0),
                    std::min(cells.end - row * across, across)});
  }
}

/// Moves one block of a phase's pixels to their places, but for those past the output's edges.
void interleave(const Geometry& geometry, const Phase& phase, Range cells, const float* from,
                float* plane) {
  const sdk::WindowAxis& columns = geometry.columns;
  const int64_t inside = sdk::ceil_div(columns.output - phase.columns.first_output, columns.stride);
  for_each_cell_row(geometry, cells, [&](int64_t row, Range run) {
    const int64_t y = row * geometry.rows.stride + phase.rows.first_output;
    const int64_t x = run.begin * columns.stride + phase.columns.first_output;
    if (y < geometry.rows.output && run.begin < inside) {
      spread_pixels(from, std::min(run.end, inside) - run.begin,
                    plane + (y * columns.output + x) * lanes(), columns.stride);
    }
    from += run.size() * lanes();
  });
}

void finish_cells(const Call& call, const Geometry& geometry, Range cells, int64_t plane_offset) {
  for_each_cell_row(geometry, cells, [&](int64_t row, Range run) {
    const int64_t y = row * geometry.rows.stride;
    const int64_t x = run.begin * geometry.columns.stride;
    const int64_t row_size = geometry.columns.output;
    const int64_t offset = plane_offset + (y * row_size + x) * lanes();
    const int64_t across = std::min(run.end * geometry.columns.stride, row_size) - x;
    const int64_t down = std::min(geometry.rows.stride, geometry.rows.output - y);
    call.finisher.apply_remainder(call.context, call.output + offset,
                                  {offset, across * lanes(), down, row_size * lanes()});
  });
}

class Transposed : public Algorithm {
 public:
  Transposed(const Convolution& convolution, const FilterView& filter, const sdk::NodeStore& store)
      : channels_(convolution.channels()) {
    // A phase's taps depend on neither sizes nor padding.
    const std::vector<int64_t> any_dims(convolution.rank(), 1);
    for (const Phase& phase : phases_of(convolution.geometry(any_dims, any_dims))) {
      FilterView taps = filter;
      taps.data += filter.offset(0, 0, 0, phase.rows.last_tap, phase.columns.last_tap);
      taps.row_stride *= -phase.rows.tap_step;
      taps.column_stride *= -phase.columns.tap_step;
      const std::string layout = sdk::text("phase ", weights_.size());
      weights_.push_back(pack_direct(store, phase.shape(channels_), taps, layout));
    }
  }

  Runner plan(const Conditions& conditions, sdk::ResizeContext& context) const override {
    const Split split = split_phases(channels_, conditions);
    Plan plan{conditions.geometry, phases_of(conditions.geometry)};
    int64_t staged_floats = 0;
    for (const Phase& phase : plan.phases) {
      plan.stagings.emplace_back(phase.shape(channels_), phase.geometry(), split.strip_size());
      staged_floats = std::max(staged_floats, plan.stagings.back().scratch_floats());
    }
    const WorkerScratch staged(context, staged_floats);
    const WorkerScratch results(context, Panels::most_blocks * split.strip_size() * lanes());
    return [=, this](const Call& call) {
      split.run(call.context, [&](const Task& task, size_t worker) {
        run_task(call, plan, task, staged.of(call.context, worker),
                 results.of(call.context, worker));
      });
    };
  }

 private:
  struct Plan {
    Geometry geometry;
    std::vector<Phase> phases;
    std::vector<Staging> stagings;
  };

  void run_task(const Call& call, const Plan& plan, const Task& task, float* staged,
                float* results) const {
    const DirectShape shape = plan.phases.front().shape(channels_);
    const Panels panels = shape.panels();
    const int64_t section = task.unit % shape.sections;
    const int64_t plane_floats = plan.geometry.output_pixels() * lanes();
    for (size_t i = 0; i < plan.phases.size(); ++i) {
      const Staging& staging = plan.stagings[i];
      Product product =
          staging.stage(call.input + task.unit * staging.section_floats(), task.positions, staged);
      product.activation = call.finisher.activation();
      product.output = results;
      product.output_stride = product.pixels * lanes();
      for (int64_t panel = task.panels.begin; panel < task.panels.end; ++panel) {
        const Range blocks = panels[panel];
        product.blocks = blocks.size();
        product.weights = weights_[i].panel(section, panel);
        product.bias = call.bias + (section * panels.blocks + blocks.begin) * lanes();
        multiply(product);
        for (int64_t block = 0; block < blocks.size(); ++block) {
          const int64_t offset = (task.unit * panels.blocks + blocks.begin + block) * plane_floats;
          interleave(plan.geometry, plan.phases[i], task.positions,
                     results + block * product.output_stride, call.output + offset);
          if (i + 1 == plan.phases.size() && call.finisher.has_remainder()) {
            finish_cells(call, plan.geometry, task.positions, offset);
          }
        }
      }
    }
  }

  Channels channels_;
  /// One for each phase.
  std::vector<PanelWeights> weights_;
};

}  // namespace

const AlgorithmEntry transposed_entry = {
    .name = "phases",
    .applies =
        [](const Convolution&, const Geometry& geometry) {
          constexpr int64_t most_phases = 4096;
          return geometry.rows.stride <= most_phases / geometry.columns.stride;
        },
    .nanoseconds =
        [](const Convolution& convolution, const Conditions& conditions) {
          return split_phases(convolution.channels(), conditions).nanoseconds();
        },
    .growth = 1,
    .make = make_algorithm<Transposed>,
};

}  // namespace tenon::bolt
