// Packs a depthwise convolution's weights, and cuts its work into bands.
#include "bolt/integer/depthwise.hpp"

#include "bolt/blocks.hpp"
#include "bolt/integer/loops.hpp"
#include "common/cost.hpp"

namespace tenon::bolt {
namespace {

/// The bytes of floats in a band. Smaller ones stage more rows twice, and gain nothing by it.
constexpr int64_t band_bytes = 64 << 10;

/// Of one output element on one core.
double depthwise_nanoseconds(const integer::Filter& filter) {
  return common::arithmetic_nanoseconds(2 * static_cast<double>(filter.taps) + 24);
}

void pack_depthwise(const sdk::Node& node, const integer::Filter& filter, float* target) {
  const auto* weights = reinterpret_cast<const uint8_t*>(node.constant_bytes(1).data());
  const uint8_t flip = integer::flip_of(node.input(1).dtype());
  int64_t channel = 0;
  for (const int32_t zero_point : filter.zero_points(node)) {
    float* first = target + channel / lanes() * filter.taps * lanes() + channel % lanes();
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      first[tap * lanes()] = static_cast<float>((*weights++ ^ flip) - zero_point);
    }
    ++channel;
  }
}

/// As many output rows as a band holds the input of, unless bands would then overlap much.
int64_t band_rows(const integer::Images& images) {
  const int64_t row_size = images.padded_width() * lanes() * int64_t{sizeof(float)};
  const int64_t overlap = std::max<int64_t>(images.rows.span() - images.rows.stride, 0);
  return std::max(band_bytes / row_size - overlap, 8 * overlap) / images.rows.stride;
}

}  // namespace

bool IntegerDepthwise::suits(const integer::Filter& filter) {
  // A sum starts from the input's zero point times the weights, so it may hold each term twice.
  constexpr int64_t most_taps = (1 << 24) / (2 * UINT8_MAX * UINT8_MAX);
  return filter.channels == 1 && filter.outputs == 1 && filter.taps <= most_taps;
}

double IntegerDepthwise::cost(const sdk::Node& node, size_t threads) {
  const double count = common::hint_count(node.output(0));
  return common::step_cost(count * depthwise_nanoseconds(integer::Filter(node)), threads);
}

IntegerDepthwise::IntegerDepthwise(const sdk::Node& node, const sdk::Environment& environment)
    : filter_(node),
      weights_({node, environment}, "centred",
               sdk::round_up(filter_.groups, lanes()) * filter_.taps,
               [&](float* target) { pack_depthwise(node, filter_, target); }) {}

IntegerDepthwise::Plan IntegerDepthwise::plan(const integer::Images& images,
                                              sdk::ResizeContext& context) const {
  constexpr int64_t cache_line = 64;
  common::gemm::Grid grid{images.count, {images.rows.output}, {filter_.groups, cache_line}};
  grid.rows.limit(band_rows(images));
  const auto width = static_cast<double>(images.columns.output);
  grid.share_among(static_cast<int64_t>(context.thread_count()),
                   {.element = width * depthwise_nanoseconds(filter_),
                    .column = width * common::arithmetic_nanoseconds(12)});
  const int64_t rows = grid.rows.longest();
  const int64_t band_floats = images.band_size(rows, lanes()) + depthwise_pixels * lanes();
  Plan plan{images, grid, images.window_starts(rows, lanes()), images.tap_offsets(lanes()),
            sdk::round_up(band_floats, 16)};
  const size_t workers = grid.threaded ? context.thread_count() : 1;
  plan.scratch =
      context.reserve_scratch(static_cast<size_t>(plan.band_floats) * sizeof(float) * workers);
  return plan;
}

void IntegerDepthwise::run(sdk::RunContext& context, const Plan& plan,
                           const integer::Source& source,
                           const integer::Destination& destination) const {
  const integer::Images& images = plan.images;
  const int64_t image_size = images.rows.input * images.columns.input * filter_.groups;
  plan.grid.run(context, [&](const common::gemm::Task& task, int64_t worker) {
    const integer::Block block{
        (task.item * images.rows.output + task.rows.begin) * images.columns.output,
        task.rows.size() * images.columns.output, task.columns.begin, task.columns.size()};
    convolve_band({.images = images,
                   .image = {source.bytes + task.item * image_size, source.coding},
                   .rows = task.rows,
                   .starts = plan.starts.data(),
                   .taps = plan.taps,
                   .weights = weights_.data(),
                   .floats = context.scratch<float>(plan.scratch) + worker * plan.band_floats},
                  block, destination);
    integer::finish_block(context, destination, block);
  });
}

}  // namespace tenon::bolt
