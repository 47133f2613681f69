// ConvTranspose as an ordinary convolution with a channel for each phase of the stride.
//
// Along one axis, before the pads crop it, output s * q + r is the sum over j of
// input[q - j] * weight[s * j + r]. For each phase r that is a convolution with the taps reversed.
// All phases are computed together, and then interleaved.
#include <optional>

#include "common/cost.hpp"
#include "cpu/dense/conv/convolution.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/product_epilogue.hpp"

namespace tenon::cpu {
namespace {

int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// The convolution that computes every phase of a transposed axis. Its first output is for the
/// first q that the crop keeps.
sdk::WindowAxis phase_axis(const sdk::WindowAxis& transposed) {
  const int64_t stride = transposed.stride;
  const int64_t first = floor_div(transposed.pad_begin, stride);
  const int64_t last = floor_div(transposed.pad_begin + transposed.output - 1, stride);
  sdk::WindowAxis axis{transposed.input, last - first + 1, transposed.kernel, 1,
                       transposed.dilation};
  if (stride != 1) {
    axis.kernel = sdk::ceil_div(transposed.span(), stride);
    axis.dilation = 1;
  }
  axis.pad_begin = axis.span() - 1 - first;
  return axis;
}

/// A transposed convolution of one shape, and the way to and from its phases.
class Phases {
 public:
  Phases(int64_t images, int64_t groups, sdk::Dims weights, std::vector<sdk::WindowAxis> axes)
      : images_(images),
        groups_(groups),
        in_channels_(weights[0] / groups),
        out_channels_(weights[1]),
        axes_(std::move(axes)) {
    for (const sdk::WindowAxis& axis : axes_) {
      phase_axes_.push_back(phase_axis(axis));
      count_ *= axis.stride;
      taps_ *= phase_axes_.back().kernel;
      plane_ *= phase_axes_.back().output;
    }
  }

  ConvShape shape() const {
    const std::array weights = {groups_ * out_channels_ * count_, in_channels_};
    return {images_, groups_, weights, phase_axes_};
  }

  int64_t weight_floats() const { return groups_ * out_channels_ * channel_weights(); }
  /// The floats that the phases of one output channel take.
  int64_t channel_floats() const { return count_ * plane_; }

  /// Where each tap goes among the weights from one input channel to one output channel's phases.
  std::vector<int64_t> tap_places() const {
    std::vector<int64_t> places = {0};
    int64_t phase_pitch = channel_weights();
    int64_t tap_pitch = taps_;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const sdk::WindowAxis& axis = axes_[i];
      const int64_t kernel = phase_axes_[i].kernel;
      phase_pitch /= axis.stride;
      tap_pitch /= kernel;
      places = with_inner_axis(places, axis.kernel, [&](int64_t tap) {
        const int64_t reach = axis.stride == 1 ? tap : tap * axis.dilation;
        return reach % axis.stride * phase_pitch + (kernel - 1 - reach / axis.stride) * tap_pitch;
      });
    }
    return places;
  }

  /// Turns ConvTranspose's weights into those of shape().
  void arrange(const float* weights, std::span<const int64_t> places, float* target) const {
    std::fill_n(target, weight_floats(), 0.0F);
    for (int64_t group = 0; group < groups_; ++group) {
      for (int64_t in = 0; in < in_channels_; ++in) {
        for (int64_t out = 0; out < out_channels_; ++out) {
          float* pair = target + (group * out_channels_ + out) * channel_weights() + in * taps_;
          for (const int64_t place : places) pair[place] = *weights++;
        }
      }
    }
  }

  /// For each line of an output channel, and for each output in a line: the two parts of its offset
  /// among that channel's phases.
  std::pair<std::vector<int64_t>, std::vector<int64_t>> output_sources() const {
    std::vector<int64_t> lines = {0};
    std::vector<int64_t> within = {0};
    int64_t phase_pitch = channel_floats();
    int64_t pitch = plane_;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const sdk::WindowAxis& axis = axes_[i];
      phase_pitch /= axis.stride;
      pitch /= phase_axes_[i].output;
      const int64_t lead = axis.pad_begin - floor_div(axis.pad_begin, axis.stride) * axis.stride;
      std::vector<int64_t>& table = i + 1 == axes_.size() ? within : lines;
      table = with_inner_axis(table, axis.output, [&](int64_t index) {
        return (index + lead) % axis.stride * phase_pitch + (index + lead) / axis.stride * pitch;
      });
    }
    return {std::move(lines), std::move(within)};
  }

 private:
  int64_t channel_weights() const { return count_ * in_channels_ * taps_; }

  template <class Offset>
  static std::vector<int64_t> with_inner_axis(const std::vector<int64_t>& outer, int64_t size,
                                              const Offset& offset) {
    std::vector<int64_t> table;
    for (const int64_t base : outer) {
      for (int64_t i = 0; i < size; ++i) table.push_back(base + offset(i));
    }
    return table;
  }

  int64_t images_;
  int64_t groups_;
  int64_t in_channels_;
  int64_t out_channels_;
  std::vector<sdk::WindowAxis> axes_;
  std::vector<sdk::WindowAxis> phase_axes_;
  int64_t count_ = 1;
  int64_t taps_ = 1;
  int64_t plane_ = 1;
};

/// A node's attributes, which turn shapes into Phases.
class TransposedGeometry {
 public:
  explicit TransposedGeometry(const sdk::Node& node)
      : window_(node),
        groups_(node.attribute<int64_t>("group")),
        output_padding_(node.attributes<int64_t>("output_padding")),
        has_output_shape_(!node.attributes<int64_t>("output_shape").empty()) {}

  Phases phases(sdk::Dims input, sdk::Dims weights, sdk::Dims output) const {
    return {input[0], groups_, weights,
            window_.resolve_transposed(input, output, weights.subspan(2), output_padding_,
                                       has_output_shape_)};
  }

  /// The most by which the zeros in the phases' weights can multiply their size.
  double growth(size_t rank) const {
    double factor = 1;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (window_.stride(axis) == 1) continue;
      factor *=
          static_cast<double>(window_.stride(axis)) * static_cast<double>(window_.dilation(axis));
    }
    return factor;
  }

  Phases likeliest_phases(const sdk::Node& node) const {
    const LikeliestDims dims(node);
    return phases(dims.input, dims.weights, dims.output);
  }

 private:
  sdk::Window window_;
  int64_t groups_;
  std::vector<int64_t> output_padding_;
  bool has_output_shape_;
};

class ConvTranspose {
 public:
  static constexpr const char* name = "conv-transpose";
  static constexpr bool takes_epilogue = true;

  struct State {
    Phases phases;
    Convolution convolution;
    std::vector<int64_t> tap_places;
    std::vector<int64_t> line_sources;
    std::vector<int64_t> sources_in_line;
    ScratchFloats weights;
    ScratchFloats results;
    common::Epilogue epilogue;
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (!accept_convolution(node, offer)) return;
    const TransposedGeometry geometry(node);
    if (geometry.growth(node.input(1).dims().size() - 2) > most_growth) {
      return offer.decline("its strides and dilations make too many phases");
    }
    const ConvShape shape = geometry.likeliest_phases(node).shape();
    const double nanoseconds = conv_nanoseconds(shape, choose_lanes(shape)) +
                               epilogue_nanoseconds(node, 3) +
                               common::hint_count(node.output(0)) * interleave_nanoseconds;
    offer.set_cost(common::step_cost(nanoseconds, offer.thread_count()));
  }

  ConvTranspose(const sdk::Node& node, const sdk::Environment& environment)
      : geometry_(node), epilogue_(node.expression().begin(), node.expression().end()) {
    if (!node.input(1).is_constant()) return;
    const Phases phases = geometry_.likeliest_phases(node);
    std::vector<float> arranged;
    packed_.emplace(phases.shape(), sdk::NodeStore(node, environment), [&] {
      arranged.resize(static_cast<size_t>(phases.weight_floats()));
      phases.arrange(node.constant<float>(1).data(), phases.tap_places(), arranged.data());
      return arranged.data();
    });
  }

  State resize(sdk::ResizeContext& context) const {
    const sdk::Tensor output = context.output(0);
    const Phases phases =
        geometry_.phases(context.input(0).dims(), context.input(1).dims(), output.dims());
    auto [lines, within] = phases.output_sources();
    return {phases,
            Convolution(phases.shape(), packed_ ? &*packed_ : nullptr, context),
            phases.tap_places(),
            std::move(lines),
            std::move(within),
            ScratchFloats(context, packed_ ? 0 : phases.weight_floats()),
            ScratchFloats(context, output.dim(0) * output.dim(1) * phases.channel_floats()),
            common::Epilogue(epilogue_, context)};
  }

  void run(sdk::RunContext& context, const State& state) const {
    float* weights = state.weights.find(context);
    if (!packed_) {
      state.phases.arrange(context.input(1).data<const float>(), state.tap_places, weights);
    }
    state.convolution.run(
        context, {context.input(0).data<const float>(), weights, state.results.find(context)}, {});

    const sdk::Tensor output = context.output(0);
    const size_t line_count =
        static_cast<size_t>(output.dim(0) * output.dim(1)) * state.line_sources.size();
    const size_t grain =
        common::grain_for(static_cast<double>(output.dim(-1)) * interleave_nanoseconds);
    context.parallel_for(line_count, grain,
                         [&](size_t begin, size_t end) { interleave(context, state, begin, end); });
  }

 private:
  static constexpr double interleave_nanoseconds = 0.6;
  static constexpr double most_growth = 4096;

  /// Writes lines `begin` to `end` of the output.
  static void interleave(const sdk::RunContext& context, const State& state, size_t begin,
                         size_t end) {
    const float* bias = context.has_input(2) ? context.input(2).data<const float>() : nullptr;
    const int64_t channels = context.output(0).dim(1);
    const int64_t length = std::ssize(state.sources_in_line);
    const size_t lines = state.line_sources.size();
    auto* output = context.output(0).data<float>();
    for (size_t line = begin; line < end;) {
      const size_t channel_end = std::min(end, (line / lines + 1) * lines);
      const auto channel = static_cast<int64_t>(line / lines);
      const float* phases = state.results.find(context) + channel * state.phases.channel_floats();
      const float addend = bias == nullptr ? 0.0F : bias[channel % channels];
      const int64_t first = static_cast<int64_t>(line) * length;
      float* target = output + first;
      for (size_t i = line % lines; line < channel_end; ++line, ++i) {
        const float* source = phases + state.line_sources[i];
        for (const int64_t offset : state.sources_in_line) *target++ = source[offset] + addend;
      }
      state.epilogue.apply(context, output + first, {first, target - (output + first)});
    }
  }

  TransposedGeometry geometry_;
  common::Instructions epilogue_;
  std::optional<PackedFilters> packed_;
};

}  // namespace

void add_conv_transpose(sdk::Backend& backend) {
  backend.add_kernel<ConvTranspose>("ConvTranspose", TENON_FLOAT32);
}

}  // namespace tenon::cpu
