// Works out how each input of an expression is indexed, and writes the code that loads it.
#include "common/gpu/frame/epilogue.hpp"

#include <tenon/sdk/broadcast.hpp>
#include <tenon/sdk/expression_source.hpp>

#include <algorithm>

namespace tenon::gpu {
namespace {

using sdk::text;

/// An axis of a tensor as it lies in memory.
struct StoredAxis {
  int64_t size;
  size_t logical;
  int64_t step = 1;  ///< along the logical axis
};

std::vector<StoredAxis> stored_axes(const sdk::Tensor& tensor) {
  std::vector<StoredAxis> axes;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) axes.push_back({tensor.dims()[axis], axis});
  if (tensor.format() == TENON_FORMAT_CHANNELS_LAST) {
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  } else if (const int64_t lanes = TENON_FORMAT_LANES(tensor.format())) {
    axes[1] = {sdk::ceil_div(axes[1].size, lanes), 1, lanes};
    axes.push_back({lanes, 1});
  }
  return axes;
}

/// How a kernel finds an input's element, and those of the three neighbours that follow it.
struct Access {
  enum class Neighbours : uint8_t { same, aligned, apart };

  std::string offset;  ///< in terms of `index` and `channel`
  Neighbours neighbours;
  std::vector<WalkAxis> axes;  ///< those that are arguments
};

Access access_of(const sdk::Tensor& input, const sdk::Tensor& output, const std::string& name) {
  std::vector<WalkAxis> axes = walk_of(input, output);
  if (axes.empty()) return {"0", Access::Neighbours::same};
  const WalkAxis last = axes.back();
  const bool is_run = last.span == 1 && last.stride == 1;
  const bool is_whole = is_run && last.size == sdk::stored_count(output.dims(), output.format());
  const auto whole_quads = [](const WalkAxis& axis) { return axis.size * axis.span % 4 == 0; };
  const auto starts_quads = [&](const WalkAxis& axis) {
    return whole_quads(axis) && (axis.span == 1 || axis.stride % 4 == 0);
  };
  auto neighbours = last.span % 4 == 0 ? Access::Neighbours::same : Access::Neighbours::apart;
  if (is_run && input.is_dense() &&
      (is_whole || std::all_of(axes.begin(), axes.end(), starts_quads))) {
    neighbours = Access::Neighbours::aligned;
  }
  if (is_whole) return {"index", neighbours};
  std::string offset;
  for (size_t i = 0; i < axes.size(); ++i) {
    offset += text(i == 0 ? "" : " + ", "axis_offset(index, ", name, "_axis", i, ")");
  }
  return {offset, neighbours, std::move(axes)};
}

/// Gathers the pieces of code that each input adds.
class Writer {
 public:
  void add_input(const std::string& name, tenon_dtype dtype, const Access& access) {
    const std::string_view tag = dtype_tag(dtype);
    parameters_ += text(", const GLOBAL STORED(", tag, ")* ", name, ", ulong ", name, "_offset");
    arguments_ += text(", ", name, ", ", name, "_offset");
    for (size_t i = 0; i < access.axes.size(); ++i) {
      parameters_ += text(", Index4 ", name, "_axis", i);
      arguments_ += text(", ", name, "_axis", i);
    }
    locations_ += text("LOCATE(", name, "); ");
    macros_ += text("#define ", name, "_at(index, channel) LOAD(", tag, ", ", name, ", ",
                    access.offset, ")\n");
    values_ += text(", ", name, "_at(index, channel)");
    quads_ += text("const VALUE4(", tag, ") ", name, "_quad = ", quad(name, tag, access), "; ");
    lanes_ += text(", ", name, "_quad.lane");
  }

  std::string code(sdk::Expression expression) const {
    std::string code = sdk::expression_function(expression, "expression") + macros_;
    const auto define = [&](std::string_view name, std::string_view value) {
      code += text("#define ", name, " ", value, "\n");
    };
    define("RESULT_DTYPE", dtype_tag(expression.back().dtype));
    define("EPILOGUE_PARAMETERS", parameters_);
    define("EPILOGUE_ARGUMENTS", arguments_);
    define("LOCATE_OPERANDS", locations_);
    define("OPERAND_VALUES", values_);
    define("LOAD_OPERAND_QUADS", quads_);
    define("OPERAND_LANES(lane)", lanes_);
    return code + text(embedded_file("frame/epilogue.cl"));
  }

 private:
  static std::string quad(const std::string& name, std::string_view tag, const Access& access) {
    if (access.neighbours == Access::Neighbours::aligned) {
      return text("LOAD4(", tag, ", ", name, ", ", access.offset, ")");
    }
    std::string lanes = text(name, "_at(index, channel)");
    if (access.neighbours == Access::Neighbours::same) return text("SPLAT(", tag, ")(", lanes, ")");
    for (int i = 1; i < 4; ++i) {
      lanes += text(", ", name, "_at(index + ", i, ", channel + ", i, " * step)");
    }
    return text("QUAD(", tag, ")(", lanes, ")");
  }

  std::string parameters_;
  std::string arguments_;
  std::string locations_;
  std::string macros_;
  std::string values_;
  std::string quads_;
  std::string lanes_;
};

}  // namespace

std::vector<WalkAxis> walk_of(const sdk::Tensor& input, const sdk::Tensor& output) {
  const std::vector<StoredAxis> axes = stored_axes(output);
  std::vector<WalkAxis> walk(axes.size());
  if (input.format() == TENON_FORMAT_PLAIN) {
    const sdk::PerAxis strides = sdk::broadcast_strides(input, output.rank());
    for (size_t i = 0; i < axes.size(); ++i) {
      walk[i] = {axes[i].size, strides[axes[i].logical] * axes[i].step};
    }
    return moving_axes(walk);
  }
  const std::vector<StoredAxis> own = stored_axes(input);
  int64_t stride = 1;
  for (size_t i = axes.size(); i-- > 0; stride *= own[i].size) {
    walk[i] = {axes[i].size, input.dims()[axes[i].logical] == 1 ? 0 : stride};
  }
  return moving_axes(walk);
}

bool is_per_channel(const sdk::Tensor& input, const sdk::Tensor& output, int64_t channel_axis) {
  const auto output_rank = static_cast<int64_t>(output.rank());
  const int64_t from_end = channel_axis < 0 ? channel_axis : channel_axis - output_rank;
  return input.is_dense() && -from_end <= static_cast<int64_t>(input.rank()) && input.count() > 1 &&
         input.dim(from_end) == input.count() &&
         (input.format() == TENON_FORMAT_PLAIN || channel_axis == 1);
}

void Splice::add_arguments(Launch& launch) const {
  for (const Input& input : inputs_) {
    launch.input(input.number);
    for (const WalkAxis& axis : input.axes) launch.index4(axis.span, axis.size, axis.stride);
  }
}

Epilogue::Epilogue(const sdk::Node& node)
    : instructions_(node.expression().begin(), node.expression().end()) {
  if (instructions_.empty()) {
    instructions_.push_back({TENON_OP_RESULT, node.output(0).dtype(), {-1, -1, -1}, {}});
  }
}

Epilogue::Epilogue(std::vector<tenon_instruction> instructions)
    : instructions_(std::move(instructions)) {}

void Epilogue::share_format(const sdk::Node& node, sdk::Offer& offer) {
  const sdk::Operand output = node.output(0);
  for (const auto& [number, dtype] : sdk::expression_inputs(node.expression())) {
    const sdk::Operand input = node.input(number);
    if (input.rank() == output.rank() && std::ranges::equal(input.hint(), output.hint())) {
      offer.set_input_format(number, offer.format());
    }
  }
}

Splice Epilogue::splice(const sdk::Operands& operands, std::optional<int64_t> channel_axis) const {
  const sdk::Tensor output = operands.output(0);
  Splice splice;
  Writer writer;
  for (const auto& [number, dtype] : sdk::expression_inputs(instructions_)) {
    const sdk::Tensor input = operands.input(number);
    const std::string name = text("operand", number);
    Access access = access_of(input, output, name);
    if (channel_axis && access.offset != "index" && is_per_channel(input, output, *channel_axis)) {
      access = {"channel", Access::Neighbours::apart};
    }
    writer.add_input(name, dtype, access);
    splice.inputs_.push_back({number, std::move(access.axes)});
  }
  splice.code_ = writer.code(instructions_);
  return splice;
}

}  // namespace tenon::gpu
