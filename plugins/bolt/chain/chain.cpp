// Packs a chain's weights, plans its buffers, and runs its strips.
#include "bolt/chain/chain.hpp"

#include "bolt/simd/runs.hpp"

namespace tenon::bolt {
namespace {

ChainParts parts_of(const Wiring& wiring) {
  const std::optional<ChainParts> parts = ChainParts::match(wiring.parts());
  if (!parts) sdk::fail(TENON_ERROR_UNSUPPORTED, "the nodes are no chain");
  return *parts;
}

}  // namespace

/// One task: a strip of one image, for some panels.
class Chain::StripRun {
 public:
  StripRun(const Chain& chain, const State& state, const sdk::RunContext& context, const Task& task,
           size_t worker)
      : chain_(chain),
        state_(state),
        context_(context),
        task_(task),
        worker_(worker),
        geometry_(state.layout.window),
        panels_{state.layout.blocks()},
        input_(context.input(chain.data_input_).data<float>()),
        output_(context.output(0).data<float>()) {}

  void run() {
    const Range strip = task_.positions;
    input_rows_.end = geometry_.rows_read_by(strip).begin;
    for (band_.end = strip.begin; band_.end < strip.end;) {
      band_ = {band_.end, std::min(band_.end + state_.layout.band_rows, strip.end)};
      if (chain_.outline_.expand) stage_input();
      const Range share = chain_.outline_.project ? Range{0, panels_.count()} : task_.panels;
      for (int64_t panel = share.begin; panel < share.end; ++panel) run_panel(panel);
      if (chain_.outline_.project) project();
    }
  }

 private:
  int64_t ring_floats() const { return state_.layout.ring_rows * input_row_floats_; }
  int64_t band_floats() const { return state_.layout.band_rows * output_row_floats_; }

  float* ring_of(Range blocks) const {
    return rings_ + (state_.layout.keeps_rings() ? blocks.begin * ring_floats() : 0);
  }

  /// Stages what the band reads, but for the rows that the band before has left in the rings.
  void stage_input() {
    const Staging& staging = state_.expand_staging;
    const int64_t row_size = geometry_.columns.input;
    const Range needed = geometry_.rows_read_by(band_);
    input_rows_ = {std::max(input_rows_.end, needed.begin), needed.end};
    staged_ = staging.stage(input_ + task_.unit * staging.section_floats(),
                            {input_rows_.begin * row_size, input_rows_.end * row_size},
                            state_.staged.of(context_, worker_));
    staged_.activation = state_.expand_finisher.activation();
    staged_.output_stride = ring_floats();
  }

  void run_panel(int64_t panel) const {
    prefetch_window_weights(panels_[panel]);
    int64_t expanded = input_rows_.begin;
    for (int64_t y = band_.begin; y < band_.end; y += state_.layout.step_rows) {
      const Range rows{y, std::min(y + state_.layout.step_rows, band_.end)};
      if (chain_.outline_.expand) {
        const Range needed = geometry_.rows_read_by(rows);
        expand(panel, {std::max(expanded, needed.begin), needed.end});
        expanded = needed.end;
      }
      slide(panels_[panel], rows);
    }
  }

  /// They come from main memory, and on a small image the wait would be a tenth of the work.
  void prefetch_window_weights(Range blocks) const {
    if (chain_.outline_.window.is_pool()) return;
    const auto fetch = [&](const PackedFloats& packed, int64_t block_floats) {
      for (int64_t i = blocks.begin * block_floats; i < blocks.end * block_floats; i += 16) {
        __builtin_prefetch(packed.data() + i, 0, 2);
      }
    };
    fetch(chain_.window_.taps, geometry_.taps() * width_);
    fetch(chain_.window_.bias, width_);
  }

  /// Makes some of the window's input rows, in the ring.
  void expand(int64_t panel, Range rows) const {
    const Range blocks = panels_[panel];
    const int64_t ring_rows = state_.layout.ring_rows;
    const int64_t row_size = geometry_.columns.input;
    const int64_t plane_floats = geometry_.rows.input * input_row_floats_;
    Product product = staged_;
    product.blocks = blocks.size();
    product.weights = chain_.expand_.panels.panel(0, panel);
    product.bias = chain_.expand_.bias.data() + blocks.begin * width_;
    for (int64_t y = rows.begin; y < rows.end && row_size > 0;) {
      const int64_t place = y & (ring_rows - 1);
      const int64_t count = std::min(rows.end - y, ring_rows - place);
      product.input =
          staged_.input + (y - input_rows_.begin) * row_size * state_.expand_staging.pixel_floats();
      product.pixels = count * row_size;
      product.output = ring_of(blocks) + place * input_row_floats_;
      multiply(product);
      const int64_t offset =
          (task_.unit * panels_.blocks + blocks.begin) * plane_floats + y * input_row_floats_;
      state_.expand_finisher.apply_remainder(
          context_, product.output,
          {offset, count * input_row_floats_, blocks.size(), plane_floats, ring_floats()});
      y += count;
    }
  }

  void slide(Range blocks, Range rows) const {
    const ChainOutline& outline = chain_.outline_;
    WindowRows job{.geometry = &geometry_, .rows = rows};
    job.activation = state_.window_finisher.activation();
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      const int64_t plane = task_.unit * panels_.blocks + block;
      const int64_t offset = (plane * geometry_.rows.output + rows.begin) * output_row_floats_;
      if (outline.expand) {
        job.input = ring_of(blocks) + (block - blocks.begin) * ring_floats();
        job.row_mask = state_.layout.ring_rows - 1;
      } else {
        job.input = input_ + plane * geometry_.rows.input * input_row_floats_;
      }
      const int64_t rows_done = rows.begin - band_.begin;
      job.output = outline.project
                       ? band_buffer_ + block * band_floats() + rows_done * output_row_floats_
                       : output_ + offset;
      if (!outline.window.is_pool()) {
        job.weights = chain_.window_.taps.data() + block * geometry_.taps() * width_;
        job.bias = chain_.window_.bias.data() + block * width_;
      }
      state_.loop(job);
      state_.window_finisher.apply_remainder(context_, job.output,
                                             {offset, rows.size() * output_row_floats_});
      if (outline.expand && block + 1 == panels_.blocks) {
        clear_paired_lane(job.output, rows.size() * geometry_.columns.output,
                          outline.expand->channels().outputs);
      }
      if (outline.has_mean) add_to_sums(block, job);
    }
  }

  void add_to_sums(int64_t block, const WindowRows& job) const {
    const int64_t strip = task_.unit * state_.layout.split.strips() + task_.strip;
    float* sums =
        context_.scratch<float>(state_.sums_offset) + (strip * panels_.blocks + block) * width_;
    if (job.rows.begin == task_.positions.begin) std::fill_n(sums, width_, 0.0F);
    fold_pixels(Fold::sum, job.output, job.rows.size() * geometry_.columns.output, sums);
  }

  void project() const {
    const Finisher& finisher = state_.project_finisher;
    const Panels panels{block_count(chain_.outline_.project->channels().outputs)};
    const int64_t plane_floats = geometry_.rows.output * output_row_floats_;
    Product product = state_.project_staging.stage(
        band_buffer_, {0, band_.size() * geometry_.columns.output}, nullptr);
    product.output_stride = plane_floats;
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      const Range blocks = panels[panel];
      const int64_t offset = (task_.unit * panels.blocks + blocks.begin) * plane_floats +
                             band_.begin * output_row_floats_;
      product.blocks = blocks.size();
      product.weights = chain_.project_.panels.panel(0, panel);
      product.bias = chain_.project_.bias.data() + blocks.begin * width_;
      finisher.multiply_into(context_, product, output_, offset);
    }
    clear_paired_lane(product.output + (product.blocks - 1) * plane_floats, product.pixels,
                      chain_.outline_.project->channels().outputs);
  }

  const Chain& chain_;
  const State& state_;
  const sdk::RunContext& context_;
  const Task& task_;
  size_t worker_;
  const Geometry& geometry_;
  Panels panels_;
  const float* input_;
  float* output_;
  int64_t width_ = lanes();
  /// Of one block, in the window's input and output.
  int64_t input_row_floats_ = geometry_.columns.input * width_;
  int64_t output_row_floats_ = geometry_.columns.output * width_;
  float* rings_ = state_.rings.of(context_, worker_);
  float* band_buffer_ = state_.band.of(context_, worker_);
  /// The output rows being made, and the input rows that are expanded for them.
  Range band_;
  Range input_rows_;
  /// The expansion of the band's first input row, without its weights and output.
  Product staged_;
};

Chain::Chain(const Wiring& wiring, const sdk::Environment& environment)
    : Chain(wiring, parts_of(wiring), environment) {}

Chain::Chain(const Wiring& wiring, const ChainParts& parts, const sdk::Environment& environment)
    : outline_(parts), data_input_(wiring.input(parts.first(), 0)) {
  const auto pack = [&](const sdk::Node& node) {
    Layer layer{.epilogue = wiring.epilogue(node)};
    if (node.op() == "Pool") return layer;
    const Convolution convolution(node);
    const sdk::NodeStore store(node, environment);
    layer.bias = pack_bias(store, convolution.channels().outputs);
    if (convolution.is_depthwise()) {
      layer.taps = pack_depthwise(store);
    } else {
      layer.panels = pack_direct(store, DirectShape(convolution), convolution.filter(node));
    }
    return layer;
  };
  if (parts.expand) expand_ = pack(*parts.expand);
  window_ = pack(parts.window);
  if (parts.project) project_ = pack(*parts.project);
}

Chain::State Chain::resize(sdk::ResizeContext& context) const {
  const sdk::Dims output = context.output(0).dims();
  State state{outline_.lay_out(context.input(data_input_).dims(), output, context.thread_count())};
  const ChainLayout& layout = state.layout;
  const auto& [images, rows, columns] = layout.window;
  const int64_t band_rows = layout.band_rows;
  state.loop = outline_.window.loop(layout.window);
  state.window_finisher =
      Finisher(window_.epilogue, context, layout.window_output, Residual::in_remainder);
  if (outline_.expand) {
    const int64_t input_rows = std::min((band_rows - 1) * rows.stride + rows.span(), rows.input);
    state.expand_staging =
        Staging(DirectShape(*outline_.expand), layout.expand, input_rows * columns.input);
    state.expand_finisher =
        Finisher(expand_.epilogue, context, layout.window_input, Residual::in_remainder);
    state.staged = {context, state.expand_staging.scratch_floats()};
    const int64_t rings = layout.keeps_rings() ? layout.blocks() : Panels::most_blocks;
    state.rings = {context, rings * layout.ring_rows * columns.input * lanes()};
  }
  if (outline_.project) {
    const Geometry band{1, {band_rows, band_rows}, {columns.output, columns.output}};
    state.project_staging = Staging(DirectShape(*outline_.project), band, band.output_pixels());
    state.project_finisher = Finisher(project_.epilogue, context, output, Residual::in_tile);
    state.band = {context, layout.blocks() * band.output_pixels() * lanes()};
  }
  if (outline_.has_mean) {
    const int64_t sums = images * layout.split.strips() * layout.blocks() * lanes();
    state.sums_offset = context.reserve_scratch(static_cast<size_t>(sums) * sizeof(float));
  }
  context.set_algorithm(outline_.name());
  return state;
}

void Chain::run(sdk::RunContext& context, const State& state) const {
  if (state.layout.window.output_pixels() > 0) {
    state.layout.split.run(context, [&](const Task& task, size_t worker) {
      StripRun(*this, state, context, task, worker).run();
    });
  }
  if (outline_.has_mean) average_strips(context, state);
}

void Chain::average_strips(const sdk::RunContext& context, const State& state) const {
  const ChainLayout& layout = state.layout;
  const int64_t size = layout.blocks() * lanes();
  const auto pixels = static_cast<float>(layout.window.output_pixels());
  const float* sums = context.scratch<float>(state.sums_offset);
  for (int64_t image = 0; image < layout.window.images; ++image) {
    float* means = context.output(1).data<float>() + image * size;
    std::fill_n(means, size, 0.0F);
    for (int64_t strip = 0; strip < layout.split.strips(); ++strip, sums += size) {
      add_scaled(sums, layout.blocks(), 1 / pixels, means);
    }
  }
}

}  // namespace tenon::bolt
