// DFT and MelWeightMatrix.
#include "core/ops/primitives/checks.hpp"
#include "core/ops/primitives/list.hpp"

namespace tenon::core {
namespace {

void dft_types(RuleContext& context) {
  context.require_float(0);
  context.require_dtype(1, {TENON_INT32, TENON_INT64});
  context.require_dtype(2, {TENON_INT32, TENON_INT64});
}

/// The last axis holds the parts of each number: one if it is real, two if it is complex.
void dft_shapes(RuleContext& context) {
  Shape shape = shape_from_rank(context, 0, 2, "the input");
  const bool is_inverse = context.attributes().flag("inverse");
  const bool is_one_sided = context.attributes().flag("onesided");
  if (conflict(shape.back(), 1) && conflict(shape.back(), 2)) {
    invalid("the input's last dimension is {} but must be 1 or 2", shape.back().value());
  }
  if (is_one_sided) {
    agreed(shape.back(), is_inverse ? 2 : 1, "the last dimension of a one-sided transform's input");
  }
  const bool makes_real = is_one_sided && is_inverse;
  shape.back() = makes_real ? 1 : 2;

  const Dim axis = context.has_input(2) ? single_integer(context, 2, "the axis") : -2;
  if (!axis.known()) return context.set_rank(0, shape.size());
  const size_t index = normalise_axis(axis.value(), shape.size());
  if (index + 1 == shape.size()) {
    invalid("the last axis holds complex parts and cannot be transformed");
  }
  Dim length = makes_real ? 2 * (shape[index] - 1) : shape[index];
  if (context.has_input(1)) length = single_integer(context, 1, "dft_length");
  checked_count(length.value_or(1), 1, "the transform's length");
  shape[index] = is_one_sided && !is_inverse ? floor_div(length, 2) + 1 : length;
  context.set_shape(0, std::move(shape));
}

void mel_types(RuleContext& context) {
  for (const size_t input : {0, 1, 2}) context.require_dtype(input, {TENON_INT32, TENON_INT64});
  for (const size_t input : {3, 4}) context.require_float(input);
  context.set_dtype(0, dtype_attribute(context.attributes(), "output_datatype"));
}

void mel_shapes(RuleContext& context) {
  require_single(context, 2, "sample_rate");
  require_single(context, 3, "lower_edge_hertz");
  require_single(context, 4, "upper_edge_hertz");
  const Dim length = single_integer(context, 1, "dft_length");
  checked_count(length.value_or(1), 1, "dft_length");
  context.set_shape(0, {floor_div(length, 2) + 1, single_integer(context, 0, "num_mel_bins")});
}

}  // namespace

void add_spectrum_ops(Ops& ops) {
  ops.push_back({
      .name = "DFT",
      .inputs = {1, 3},
      .defaults = {{"inverse", 0}, {"onesided", 0}},
      .shaping_inputs = inputs_at(1, 2),
      .types = dft_types,
      .shapes = dft_shapes,
  });
  ops.push_back({
      .name = "MelWeightMatrix",
      .inputs = {5, 5},
      .defaults = {{"output_datatype", DType{TENON_FLOAT32}}},
      .shaping_inputs = inputs_at(0, 1),
      .types = mel_types,
      .shapes = mel_shapes,
  });
}

}  // namespace tenon::core
