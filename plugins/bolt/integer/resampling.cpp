// Pools, global means and Resize on bytes. Each is separable: taps along rows, then along columns.
#include <tenon/sdk/window.hpp>

#include "bolt/blocks.hpp"
#include "bolt/integer/kernels.hpp"
#include "bolt/integer/loops.hpp"
#include "bolt/layers/global_pool.hpp"
#include "bolt/layers/resize_taps.hpp"
#include "common/cost.hpp"
#include "common/integer/kernels.hpp"

namespace tenon::bolt {
namespace {

using common::integer::Coding;
using common::integer::is_coded;

/// For the batch and each spatial axis, with offsets that count positions on that axis.
using AxisTaps = std::vector<BlendAxis>;

BlendAxis window_taps(const sdk::WindowAxis& axis, bool counts_padding) {
  BlendAxis blend;
  for (int64_t position = 0; position < axis.output; ++position) {
    int64_t counted = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t index = position * axis.stride - axis.pad_begin + tap * axis.dilation;
      const bool is_inside = index >= 0 && index < axis.input;
      if (is_inside) blend.taps.push_back({index, 1});
      if (is_inside || (counts_padding && index < axis.input + axis.pad_end)) ++counted;
    }
    for (BlendTap& tap : std::span(blend.taps).subspan(blend.starts.back())) {
      tap.weight /= static_cast<float>(counted);
    }
    blend.starts.push_back(blend.taps.size());
  }
  return blend;
}

BlendAxis unchanged_taps(int64_t size) {
  return window_taps({.input = size, .output = size}, false);
}

/// The rows of all images as one axis.
BlendAxis joined_rows(const BlendAxis& images, const BlendAxis& rows, int64_t height,
                      int64_t row_length) {
  BlendAxis joined;
  for (int64_t line = 0; line < images.size() * rows.size(); ++line) {
    for (const BlendTap& image : images.at(line / rows.size())) {
      for (const BlendTap& row : rows.at(line % rows.size())) {
        joined.taps.push_back(
            {(image.offset * height + row.offset) * row_length, image.weight * row.weight});
      }
    }
    joined.starts.push_back(joined.taps.size());
  }
  return joined;
}

struct PoolTaps {
  static constexpr const char* name = "integer-pool";

  static bool suits(const sdk::Node& node, bool is_quantised) {
    // Each output's taps are walked one by one, those in the padding too.
    const auto is_short = [](int64_t length) { return length <= 1 << 16; };
    return node.attribute<std::string>("kind") == (is_quantised ? "average" : "max") &&
           !node.has_output(1) &&
           std::ranges::all_of(node.attributes<int64_t>("kernel_shape"), is_short);
  }

  explicit PoolTaps(const sdk::Node& node)
      : window(node),
        kernel(node.attributes<int64_t>("kernel_shape")),
        counts_padding(node.attribute<bool>("count_include_pad")) {}

  AxisTaps resolve(const sdk::Operands& operands) const {
    const sdk::Dims input = operands.input(0).dims();
    AxisTaps taps = {unchanged_taps(input[0])};
    for (const sdk::WindowAxis& axis : window.resolve(input, operands.output(0).dims(), kernel)) {
      taps.push_back(window_taps(axis, counts_padding));
    }
    return taps;
  }

  sdk::Window window;
  std::vector<int64_t> kernel;
  bool counts_padding;
};

/// Its result is the same in either format.
struct MeanTaps {
  static constexpr const char* name = "integer-global-pool";

  static bool suits(const sdk::Node& node, bool is_quantised) {
    return is_quantised && reduces_spatial_axes(node) &&
           node.attribute<std::string>("kind") == "mean";
  }

  explicit MeanTaps(const sdk::Node& /*node*/) {}

  static AxisTaps resolve(const sdk::Operands& operands) {
    const sdk::Dims input = operands.input(0).dims();
    AxisTaps taps = {unchanged_taps(input[0])};
    for (const int64_t size : input.subspan(2)) {
      taps.push_back(window_taps({.input = size, .kernel = size}, false));
    }
    return taps;
  }
};

struct ResizeTaps {
  static constexpr const char* name = "integer-resize";

  static bool suits(const sdk::Node& node, bool is_quantised) {
    const common::ResizeGeometry asked(node);
    return (is_quantised || asked.mode() == common::ResizeGeometry::Mode::nearest) &&
           !asked.may_extrapolate() && keeps_channels(node);
  }

  explicit ResizeTaps(const sdk::Node& node) : geometry(node) {}

  AxisTaps resolve(const sdk::Operands& operands) const {
    AxisTaps taps;
    for (const common::ResizeAxis& axis : geometry.resolve(operands)) {
      taps.push_back(blend_axis(axis, 1));
    }
    taps.erase(taps.begin() + 1);
    return taps;
  }

  common::ResizeGeometry geometry;
};

struct ResamplingPlan {
  ResamplingPlan(const AxisTaps& taps, sdk::ResizeContext& context)
      : channels(context.input(0).dim(1)),
        row_length(channels * sdk::product(context.input(0).dims().subspan(3))),
        rows(joined_rows(taps[0], taps[1], context.input(0).dim(2), row_length)),
        columns(taps.size() == 3 ? taps[2] : unchanged_taps(1)),
        buffer_floats(sdk::round_up(row_length + lanes(), 16)) {
    for (BlendTap& tap : columns.taps) tap.offset *= channels;
    const int64_t reads =
        std::ssize(rows.taps) * row_length + rows.size() * std::ssize(columns.taps) * channels;
    const double nanoseconds = common::arithmetic_nanoseconds(8 * static_cast<double>(reads));
    tasks = std::min(static_cast<int64_t>(common::task_count(nanoseconds, context.thread_count())),
                     rows.size());
    const size_t workers = tasks == 1 ? 1 : context.thread_count();
    context.reserve_scratch(static_cast<size_t>(buffer_floats) * sizeof(float) * workers);
  }

  int64_t channels;
  int64_t row_length;
  BlendAxis rows;
  BlendAxis columns;
  int64_t buffer_floats;
  int64_t tasks = 1;
};

/// Blends what quantised bytes stand for. Of other bytes, it picks the greatest.
template <class Taps>
class Resampling {
 public:
  static constexpr const char* name = Taps::name;
  static constexpr bool takes_epilogue = true;
  static constexpr bool takes_quantised = true;

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const sdk::Operand input = node.input(0);
    if (input.rank() != 3 && input.rank() != 4)
      return offer.decline("needs one or two spatial axes");
    const bool is_quantised = node.output(0).quantisation() != nullptr;
    if (is_quantised ? !is_coded(input) || !common::integer::result_coding(node)
                     : !node.expression().empty()) {
      return offer.decline("needs bytes that are quantised as a whole, and no other epilogue");
    }
    if (!Taps::suits(node, is_quantised)) return offer.decline("does not take this kind");
    offer.set_input_format(0, TENON_FORMAT_CHANNELS_LAST);
    offer.set_cost(common::estimate_cost(16 * common::hint_bytes(node), 0, offer.thread_count()));
  }

  explicit Resampling(const sdk::Node& node)
      : taps_(node), input_(node.input(0)), result_(common::integer::result_coding(node)) {}

  ResamplingPlan resize(sdk::ResizeContext& context) const {
    return {taps_.resolve(context), context};
  }

  void run(sdk::RunContext& context, const ResamplingPlan& plan) const {
    const common::integer::Source input{common::integer::bytes_of(context.input(0)), input_};
    uint8_t* output = common::integer::bytes_of(context.output(0));
    context.parallel_tasks(static_cast<size_t>(plan.tasks), [&](size_t task, size_t worker) {
      float* buffer = context.scratch<float>() + static_cast<int64_t>(worker) * plan.buffer_floats;
      const Range rows = even_part(plan.rows.size(), plan.tasks, static_cast<int64_t>(task));
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        (result_ ? blend_bytes : pick_bytes)({input, plan.rows.at(y), plan.row_length, plan.columns,
                                              plan.channels, buffer, result_.value_or(Coding()),
                                              output + y * plan.columns.size() * plan.channels});
      }
    });
  }

 private:
  Taps taps_;
  Coding input_;
  std::optional<Coding> result_;
};

}  // namespace

void add_resampling_kernels(sdk::Backend& backend) {
  using common::integer::add_for_bytes;
  add_for_bytes<Resampling<PoolTaps>>(backend, "Pool", TENON_FORMAT_CHANNELS_LAST);
  add_for_bytes<Resampling<ResizeTaps>>(backend, "Resize", TENON_FORMAT_CHANNELS_LAST);
  add_for_bytes<Resampling<MeanTaps>>(backend, "Reduce", TENON_FORMAT_CHANNELS_LAST);
  add_for_bytes<Resampling<MeanTaps>>(backend, "Reduce", TENON_FORMAT_PLAIN);
}

}  // namespace tenon::bolt
