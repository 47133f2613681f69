// Matches chains, and weighs the rows that strips compute twice against the traffic that they save.
#include "bolt/chain/outline.hpp"

#include <bit>

#include "bolt/layers/finisher.hpp"
#include "bolt/layers/global_pool.hpp"
#include "bolt/planning/estimate.hpp"

namespace tenon::bolt {
namespace {

/// The share of a first-level cache that the ring of one panel may take.
constexpr int64_t ring_bytes = 16384;

bool is_runnable_conv(const sdk::Node& node) {
  return node.op() == "Conv" && Convolution::refusal(node).empty();
}

}  // namespace

bool can_expand(const sdk::Node& node) {
  return is_runnable_conv(node) && Convolution(node).channels().groups == 1;
}

bool can_project(const sdk::Node& node) {
  return is_runnable_conv(node) && Convolution(node).is_pointwise();
}

bool is_spatial_mean(const sdk::Node& node) {
  return is_global_pool(node) && node.attribute<std::string>("kind") == "mean" &&
         node.expression().empty();
}

std::optional<ChainParts> ChainParts::match(const std::vector<sdk::Node>& nodes) {
  for (size_t i = 1; i < nodes.size(); ++i) {
    if (!nodes[i].has_input(0) || !nodes[i - 1].has_output(0)) return std::nullopt;
    if (nodes[i].input(0).id() != nodes[i - 1].output(0).id()) return std::nullopt;
  }
  auto next = nodes.begin();
  const auto take = [&](const auto& fits) {
    return next != nodes.end() && fits(*next) ? std::optional(*next++) : std::nullopt;
  };
  const auto expand = take(can_expand);
  const auto window =
      take([](const sdk::Node& node) { return WindowLayer::refusal(node).empty(); });
  const auto project = take(can_project);
  const auto mean = project ? std::nullopt : take(is_spatial_mean);
  if (!window || next != nodes.end()) return std::nullopt;
  return ChainParts{expand, *window, project, mean};
}

ChainOutline::ChainOutline(const ChainParts& parts)
    : window(parts.window),
      has_mean(parts.mean.has_value()),
      window_epilogue_(epilogue_nanoseconds(parts.window.expression())) {
  if (parts.expand) {
    expand.emplace(*parts.expand);
    expand_epilogue_ = epilogue_nanoseconds(parts.expand->expression());
  }
  if (parts.project) {
    project.emplace(*parts.project);
    project_epilogue_ = epilogue_nanoseconds(parts.project->expression());
  }
}

ChainLayout ChainOutline::lay_out(sdk::Dims input, sdk::Dims output, size_t threads) const {
  ChainLayout layout{{input.begin(), input.end()}, {output.begin(), output.end()}};
  if (expand) {
    layout.window_input = expand->output_dims(input);
    layout.expand = expand->geometry(input, layout.window_input);
  }
  layout.window_output[1] = layout.window_input[1];
  layout.window = window.geometry(layout.window_input, layout.window_output);

  const sdk::WindowAxis& rows = layout.window.rows;
  const int64_t ring_row_bytes =
      vector_bytes(2 * std::max<int64_t>(layout.window.columns.input, 1));
  layout.ring_rows = static_cast<int64_t>(
      std::max(std::bit_ceil(static_cast<uint64_t>(std::min(rows.span(), rows.input))),
               std::bit_floor(static_cast<uint64_t>(ring_bytes / ring_row_bytes))));
  const bool holds_all = layout.ring_rows >= rows.input;
  layout.step_rows = holds_all ? rows.output : (layout.ring_rows - rows.span()) / rows.stride + 1;

  // A projection needs all channels, so its strips cannot be shared out by panel.
  const Panels panels{project ? 1 : layout.blocks()};
  const auto task = [&](int64_t strip_rows, int64_t blocks) {
    return task_nanoseconds(layout, strip_rows, project ? layout.blocks() : blocks);
  };
  layout.band_rows = std::max<int64_t>(cache_budget() / std::max<int64_t>(row_bytes(layout), 1), 1);
  layout.split = Split({input[0], rows.output, rows.output, panels, task}, threads);
  const int64_t strip_rows = layout.split.strip_size();
  layout.band_rows = sdk::ceil_div(strip_rows, sdk::ceil_div(strip_rows, layout.band_rows));
  return layout;
}

/// What each output row adds to the data that a strip uses more than once.
int64_t ChainOutline::row_bytes(const ChainLayout& layout) const {
  int64_t bytes = project ? vector_bytes(layout.blocks() * layout.window.columns.output) : 0;
  if (expand) {
    bytes += Staging::pixel_bytes(DirectShape(*expand), layout.expand) *
             layout.window.columns.input * layout.window.rows.stride;
  }
  return bytes;
}

double ChainOutline::task_nanoseconds(const ChainLayout& layout, int64_t rows,
                                      int64_t blocks) const {
  const Geometry& geometry = layout.window;
  const auto times = [](int64_t count, double each) { return static_cast<double>(count) * each; };
  // Of two strips, neither has a neighbour on both sides.
  const int64_t first = 2 * rows >= geometry.rows.output ? 0 : rows;
  const int64_t inputs =
      geometry.rows_read_by({first, first + rows}).size() * geometry.columns.input;
  const int64_t outputs = rows * geometry.columns.output;

  double time = times(outputs * blocks, window.nanoseconds(geometry) + window_epilogue_);
  int64_t weights = window.is_pool() ? 0 : blocks * geometry.taps();
  if (expand) {
    const DirectShape shape(*expand);
    time += Staging::nanoseconds(shape, layout.expand, inputs) +
            product_nanoseconds(inputs, shape.depth(), blocks) +
            times(inputs * blocks, expand_epilogue_);
    weights += blocks * shape.depth();
  } else {
    time += times(inputs * blocks, access_nanoseconds(layout.blocks() * geometry.input_pixels()));
  }
  if (has_mean) time += vector_nanoseconds(outputs * blocks);
  if (project) {
    const DirectShape shape(*project);
    const int64_t made = shape.panels().blocks;
    time += times(outputs * blocks, access_nanoseconds(0)) +
            product_nanoseconds(outputs, shape.depth(), made) +
            times(outputs * made,
                  project_epilogue_ + access_nanoseconds(made * geometry.output_pixels()));
    weights += made * shape.depth();
  } else {
    time += times(outputs * blocks, access_nanoseconds(layout.blocks() * geometry.output_pixels()));
  }
  // Later bands find small weights in cache.
  const bool stream_again = vector_bytes(weights) > cache_budget();
  return with_streamed_weights(
      time, weights * (stream_again ? sdk::ceil_div(rows, layout.band_rows) : 1));
}

std::string ChainOutline::name() const {
  return sdk::text(expand ? "conv+" : "", window.is_pool() ? "pool" : "depthwise",
                   project ? "+pointwise" : "", has_mean ? "+mean" : "");
}

}  // namespace tenon::bolt
