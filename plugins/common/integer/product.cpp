// Cuts an integer product into tasks, and takes each through its panels.
#include "common/integer/product.hpp"

#include <cstring>
#include <utility>

#include "common/cost.hpp"
#include "common/gemm/gemm.hpp"

namespace tenon::common::integer {
namespace {

/// The rows whose sums wait in the first-level cache to be written: whole tiles on every target.
constexpr int64_t strip_rows = 30;
/// The pixels in a band: enough to pay for fetching the weights.
constexpr int64_t band_pixels = 16 * strip_rows;
/// An epilogue waits for this many columns, since each of its rows has a cost.
constexpr int64_t epilogue_columns = 384;

Runs runs_of(const sdk::Node& node, const Filter& filter) {
  const auto dilations = node.attributes<int64_t>("dilations");
  const bool has_gaps = filter.taps == 1 || (!dilations.empty() && dilations.back() != 1);
  const int64_t taps = has_gaps ? 1 : node.input(1).dims().back();
  return {filter.taps / taps, taps * filter.channels};
}

/// Of one sum on one core.
double sum_nanoseconds(int64_t depth) {
  constexpr double writing_flops = 16;
  return static_cast<double>(depth) * term_nanoseconds(best_dot()) +
         arithmetic_nanoseconds(writing_flops);
}

/// Writes elements one after the other, in the width that a dot product reads.
class Stager {
 public:
  Stager(uint8_t* target, Dot dot, const Coding& coding)
      : target_(target), size_(element_size(dot)), coding_(coding) {}

  void pad(int64_t count) {
    if (size_ == 1) {
      std::memset(target_, coding_.zero_point, static_cast<size_t>(count));
    } else {
      std::fill_n(words(), count, static_cast<int16_t>(coding_.zero_point));
    }
    target_ += count * size_;
  }

  /// The first `channels` of each `stride` bytes.
  void copy(const uint8_t* from, int64_t pixels, int64_t channels, int64_t stride) {
    const int64_t run = channels == stride ? pixels * channels : channels;
    for (int64_t done = 0; done < pixels * channels; done += run, from += stride) {
      if (size_ == 1) {
        copy_bytes(from, run, coding_.flip, target_);
      } else {
        widen_bytes(from, run, coding_.flip, words());
      }
      target_ += run * size_;
    }
  }

 private:
  int16_t* words() const { return reinterpret_cast<int16_t*>(target_); }

  uint8_t* target_;
  int64_t size_;
  Coding coding_;
};

/// What the writing of a block reads, or else what it overwrites.
Rows first_touched(const Destination& to, const Block& block) {
  const auto size = static_cast<int64_t>(sdk::byte_size(to.dtype));
  const auto* elements = to.residual != nullptr ? to.residual : to.elements;
  return {elements + (block.row * to.row_length + block.column) * size, to.row_length * size,
          block.columns * size};
}

}  // namespace

struct Product::Band {
  const uint8_t* input;
  int32_t zero_point;
  const Destination& destination;
  int64_t strip_rows;
  int64_t end_column;
  int64_t ahead_step;
};

double Product::cost(const sdk::Node& node, size_t threads) {
  const double sums = hint_count(node.output(0)) * sum_nanoseconds(Filter(node).depth());
  return step_cost(std::max(sums, traffic_nanoseconds(hint_bytes(node))), threads);
}

Product::Product(const sdk::Node& node, const sdk::Environment& environment)
    : filter_(node), runs_(runs_of(node, filter_)), panels_(filter_, runs_, {node, environment}) {}

gemm::Grid Product::divide(const Images& images, size_t threads) const {
  const int64_t width = images.columns.output;
  gemm::Grid grid{.batch = images.count * filter_.groups,
                  .rows = {images.rows.output, width == 1 ? tile_rows(vector_target()) : 1},
                  .columns = {filter_.outputs, panel_width()}};
  grid.rows.limit(band_pixels / width);
  const int64_t cached_rows = gemm::cached_floats() * int64_t{sizeof(float)} / pixel_size() /
                              std::max<int64_t>(images.padded_width(), 1);
  grid.rows.limit(cached_rows / images.rows.stride);
  const auto pixels = static_cast<double>(width);
  grid.share_among(static_cast<int64_t>(threads),
                   {.element = pixels * sum_nanoseconds(filter_.depth()),
                    .row = traffic_nanoseconds(pixels * static_cast<double>(pixel_size())),
                    .column = traffic_nanoseconds(static_cast<double>(filter_.depth()))});
  return grid;
}

Product::Plan Product::plan(Images images, sdk::ResizeContext& context) const {
  if (images.is_pointwise()) {
    images = Images::of_matrix(images.count * images.rows.input * images.columns.input);
  }
  Plan plan{.images = images, .grid = divide(images, context.thread_count())};
  const int64_t band_size = images.band_size(plan.grid.rows.longest(), pixel_size());
  plan.starts = images.window_starts(plan.grid.rows.longest(), pixel_size());
  const std::vector<int32_t> taps = images.tap_offsets(pixel_size());
  const Dot dot = panels_.dot();
  for (size_t tap = 0; tap < taps.size(); tap += taps.size() / static_cast<size_t>(runs_.count)) {
    for (int64_t step = 0; step < runs_.steps_each(dot); ++step) {
      plan.offsets.push_back(static_cast<int32_t>(taps[tap] + step * step_size));
    }
  }
  plan.spill_offsets.reserve(panels_.spilt_steps().size());
  for (const int32_t step : panels_.spilt_steps()) {
    plan.spill_offsets.push_back(plan.offsets[static_cast<size_t>(step)]);
  }
  // The last step of a run may read past it, where the weights are zero.
  if (element_size(dot) != 1 || context.input(0).dtype() == TENON_INT8 || filter_.groups != 1 ||
      images.reads_padding() || runs_.length % step_size != 0) {
    plan.staged_size = sdk::round_up(band_size + step_size, 64);
    const size_t workers = plan.grid.threaded ? context.thread_count() : 1;
    plan.scratch = context.reserve_scratch(static_cast<size_t>(plan.staged_size) * workers);
  }
  context.set_algorithm(name_of(dot));
  return plan;
}

void Product::stage(const Images& images, const gemm::Task& task, const Source& source,
                    uint8_t* target) const {
  const int64_t channels = filter_.channels;
  const int64_t stride = filter_.groups * channels;
  const int64_t width = images.columns.input;
  const int64_t padded_width = images.padded_width();
  const int64_t begin = task.rows.begin * images.rows.stride - images.rows.pad_begin;
  const int64_t end = begin + Images::reach(images.rows, task.rows.size());
  const int64_t first = std::clamp<int64_t>(0, begin, end);
  const int64_t last = std::clamp(images.rows.input, first, end);
  const auto row = [&](int64_t y) {
    const int64_t pixel = (task.item / filter_.groups * images.rows.input + y) * width;
    return source.bytes + pixel * stride + task.item % filter_.groups * channels;
  };
  Stager stager(target, panels_.dot(), source.coding);
  stager.pad((first - begin) * padded_width * channels);
  const int64_t rows_at_once = padded_width == width ? last - first : 1;
  for (int64_t y = first; y < last; y += rows_at_once) {
    stager.pad(images.columns.pad_begin * channels);
    stager.copy(row(y), rows_at_once * width, channels, stride);
    stager.pad((padded_width - images.columns.pad_begin - width) * channels);
  }
  stager.pad((end - last) * padded_width * channels);
}

void Product::add_spills(const Plan& plan, const Strip& strip, int64_t vector,
                         int64_t vectors) const {
  if (panels_.first_spill(vector) == panels_.first_spill(vector + vectors)) return;
  const Multiply multiply = find_multiply(panels_.dot(), 1);
  Strip spills{.input = strip.input,
               .starts = strip.starts,
               .rows = strip.rows,
               .initial_stride = plan.grid.columns.unit,
               .ahead = strip.ahead};
  for (int64_t v = 0; v < vectors; ++v) {
    const int64_t first = panels_.first_spill(vector + v);
    spills.steps = panels_.first_spill(vector + v + 1) - first;
    spills.offsets = plan.spill_offsets.data() + first;
    spills.weights = panels_.spilt_weights(first);
    spills.sums = strip.sums + v * lanes_;
    spills.initial = spills.sums;
    if (spills.steps != 0) multiply(spills);
  }
}

void Product::run_panel(const Plan& plan, const Band& band, int64_t vector,
                        const Block& block) const {
  const int64_t vectors = sdk::ceil_div(block.columns, lanes_);
  // The sum of (input - zero point) * weight starts from -zero point * the sum of the weights.
  alignas(64) int32_t initial[widest_panel];
  std::transform(panels_.sums(vector), panels_.sums(vector + vectors), initial, [&](int32_t sum) {
    return static_cast<int32_t>(static_cast<uint32_t>(sum) * -band.zero_point);
  });
  alignas(64) int32_t sums[strip_rows * widest_panel];
  const bool is_last = block.column + block.columns == band.end_column;
  Strip strip{.input = band.input,
              .offsets = plan.offsets.data(),
              .steps = panels_.steps(),
              .weights = panels_.weights(vector),
              .bursts = panels_.bursts(vector),
              .initial = initial,
              .sums = sums,
              .ahead = reinterpret_cast<const char*>(panels_.weights(vector + vectors)),
              .ahead_step = is_last ? 0 : band.ahead_step};
  const Multiply multiply =
      strip.bursts != nullptr ? find_burst_multiply() : find_multiply(panels_.dot(), vectors);
  for (int64_t row = 0; row < block.rows; row += band.strip_rows) {
    strip.starts = plan.starts.data() + row;
    strip.rows = std::min(band.strip_rows, block.rows - row);
    const Block part{block.row + row, strip.rows, block.column, block.columns};
    strip.wanted = first_touched(band.destination, part);
    multiply(strip);
    add_spills(plan, strip, vector, vectors);
    write_sums({sums, plan.grid.columns.unit}, part, band.destination);
  }
}

void Product::run(sdk::RunContext& context, const Plan& plan, const Source& source,
                  const Destination& destination) const {
  const Images& images = plan.images;
  plan.grid.run(context, [&](const gemm::Task& task, int64_t worker) {
    const int64_t image = task.item / filter_.groups;
    const int64_t group = task.item % filter_.groups;
    const int64_t first_vector = group * panels_.group_vectors();
    const int64_t pixels = task.rows.size() * images.columns.output;
    Band band{.zero_point = source.coding.zero_point,
              .destination = destination,
              .strip_rows = sdk::ceil_div(pixels, sdk::ceil_div(pixels, strip_rows)),
              .end_column = group * filter_.outputs + task.columns.end,
              .ahead_step = fetching_step(pixels, plan.grid.columns.unit)};
    if (plan.staged_size == 0) {
      const int64_t row = image * images.rows.input + task.rows.begin * images.rows.stride;
      band.input = source.bytes + row * images.columns.input * filter_.channels;
    } else {
      uint8_t* staged = context.scratch<uint8_t>(plan.scratch) + worker * plan.staged_size;
      stage(images, task, source, staged);
      band.input = staged;
    }
    Block unfinished{(image * images.rows.output + task.rows.begin) * images.columns.output, pixels,
                     group * filter_.outputs + task.columns.begin, 0};
    for (int64_t column = task.columns.begin; column < task.columns.end;) {
      const int64_t width = std::min(plan.grid.columns.unit, task.columns.end - column);
      run_panel(plan, band, first_vector + column / lanes_,
                {unfinished.row, unfinished.rows, group * filter_.outputs + column, width});
      column += width;
      unfinished.columns += width;
      if (unfinished.columns < epilogue_columns && column < task.columns.end) continue;
      finish_block(context, destination, unfinished);
      unfinished.column += std::exchange(unfinished.columns, 0);
    }
  });
}

}  // namespace tenon::common::integer
