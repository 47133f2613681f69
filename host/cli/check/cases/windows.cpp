// Cases for the ops that slide a window: convolutions, pools and Col2Im.
#include <algorithm>

#include "cli/check/cases/generators.hpp"
#include "cli/check/cases/window.hpp"

namespace tenon::cli {
namespace {

template <Channels (*choose)(Draft&)>
void write_conv(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(draft.chance(0.2) ? Domain::numbers : Domain::floats);
  const Window window(draft);
  const auto [groups, inputs, outputs] = choose(draft);
  OnnxAttributes attributes = window.attributes(draft);
  attributes.push_back({"group", groups});
  Integers filter = window.filter(groups * outputs, inputs);
  Shape image = window.image;
  if (op == "ConvTranspose") {
    filter = window.filter(groups * inputs, outputs);
    Integers extra;
    for (size_t axis = 0; axis < image.size(); ++axis) {
      extra.push_back(draft.number(0, window.strides[axis] - 1));
      const int64_t least = std::max<int64_t>(window.slack(axis), 0) + 2;
      image[axis] = image[axis].map([&](int64_t size) { return size / 2 + least; });
    }
    if (draft.chance(0.3)) attributes.push_back({"output_padding", extra});
  }
  const std::string name = draft.maybe_rounding(op, dtype, attributes);
  const Values operands = {draft.input(dtype, Shape{draft.batch(), groups * inputs} + image),
                           draft.weights(dtype, filter, inputs * window.taps()),
                           draft.chance(0.3) ? Value() : draft.weights(dtype, {groups * outputs})};
  draft.outputs = {draft.node(name, operands, attributes)};
}

void write_deform_conv(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Window window(draft, 2);
  const Extent batch = draft.batch();
  const int64_t offset_groups = draft.pick({1, 2});
  const int64_t inputs = offset_groups * draft.size(1, 4, 16);
  const int64_t outputs = draft.size(1, 9, 16);
  const int64_t taps = offset_groups * window.taps();
  const Values operands = {
      draft.input(dtype, Shape{batch, inputs} + window.image),
      draft.weights(dtype, window.filter(outputs, inputs), inputs * window.taps()),
      draft.input(dtype, Shape{batch, 2 * taps} + window.positions()),
      draft.chance(0.5) ? draft.weights(dtype, {outputs}) : Value(),
      draft.chance(0.5) ? draft.input(dtype, Shape{batch, taps} + window.positions()) : Value()};
  OnnxAttributes attributes = window.attributes();
  attributes.push_back({"offset_group", offset_groups});
  draft.outputs = {draft.node(op, operands, attributes)};
}

void write_col2im(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::numbers);
  const Window window(draft);
  Integers image;
  int64_t columns = 1;
  for (const Extent& extent : window.image) image.push_back(extent.sizes[0]);
  for (const Extent& extent : window.positions()) columns *= extent.sizes[0];
  const Value x =
      draft.input(dtype, {draft.batch(), draft.size(1, 3, 16) * window.taps(), columns});
  draft.outputs = {draft.node(op, {x, draft.integers(image), draft.integers(window.kernel)},
                              window.attributes())};
  draft.magnitude = 2;
}

void write_pool(Draft& draft, const std::string& op) {
  const bool is_max = op == "MaxPool";
  const tenon_dtype dtype = draft.dtype(is_max ? Domain::numbers : Domain::floats);
  const Window window(draft);
  OnnxAttributes attributes = window.attributes(draft);
  attributes.push_back({"kernel_shape", window.kernel});
  attributes.push_back({"ceil_mode", draft.chance(0.3)});
  std::vector<tenon_dtype> results = {dtype};
  if (op == "AveragePool") attributes.push_back({"count_include_pad", draft.chance(0.5)});
  if (op == "LpPool") attributes.push_back({"p", draft.pick({2, 1, 3})});
  if (is_max && draft.chance(0.2)) {
    attributes.push_back({"storage_order", draft.chance(0.5)});
    results.push_back(TENON_INT64);
  }
  const Shape shape = Shape{draft.batch(), draft.size(1, 35, 64)} + window.image;
  const Value x = draft.input(dtype, shape, {.has_nan = is_max});
  draft.outputs = draft.node_with_outputs(op, {x}, attributes, results);
  draft.is_exact = is_max;
}

}  // namespace

void add_window_generators(Generators& all) {
  for (const char* op : {"Conv", "ConvTranspose"}) {
    all.push_back({op, "", write_conv<dense_channels>});
    all.push_back({op, "", write_conv<depthwise_channels>});
    all.push_back({op, "", write_conv<dense_channels>});
  }
  all.push_back({"DeformConv", "", write_deform_conv});
  all.push_back({"Col2Im", "", write_col2im});
  for (const char* op : {"MaxPool", "AveragePool", "LpPool"})
    all.push_back({op, "Pool", write_pool});
}

}  // namespace tenon::cli
