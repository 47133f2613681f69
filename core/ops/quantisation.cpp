// Reads quantisation from QuantizeLinear and DequantizeLinear, and writes it back as those.
#include "core/ops/quantisation.hpp"

#include <tenon/sdk/narrow.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/ops/rule_context.hpp"

namespace tenon::core {
namespace {

bool are_usable_scales(const ValuePtr& scales) {
  if (!scales->constant() || scales->dtype() != TENON_FLOAT32) return false;
  const TensorPtr tensor = Tensor::aligned(scales->constant());
  const std::span numbers(reinterpret_cast<const float*>(tensor->data()), tensor->count());
  // A block of weights that are all 0 is given the scale 0, and MatMulNBits' scales have a sign.
  const auto is_usable = [&](float scale) {
    return std::isfinite(scale) && (scale > 0 || tensor->dims().size() > 1);
  };
  return !numbers.empty() && std::all_of(numbers.begin(), numbers.end(), is_usable);
}

bool has_narrow_value(const Values& values) {
  return std::any_of(values.begin(), values.end(),
                     [](const ValuePtr& value) { return value && sdk::is_narrow(value->dtype()); });
}

}  // namespace

std::optional<Quantisation> Quantisation::of(const Node& node) {
  const bool quantises = node.is("QuantizeLinear");
  if (!quantises && !node.is("DequantizeLinear")) return std::nullopt;
  const Facts& integers = (quantises ? node.outputs : node.inputs)[0]->facts;
  const Facts& reals = (quantises ? node.inputs : node.outputs)[0]->facts;
  const ValuePtr zero_points = node.input(2);
  if (reals.dtype != TENON_FLOAT32 || sdk::is_float(integers.dtype) ||
      sdk::byte_size(integers.dtype) > 2 || (zero_points && !zero_points->constant()) ||
      (quantises && node.attributes.integer("precision") > TENON_FLOAT32) ||
      !are_usable_scales(node.inputs[1])) {
    return std::nullopt;
  }
  Quantisation result{integers.dtype, node.inputs[1], zero_points};
  const size_t count = result.scales->constant()->count();
  const size_t zero_count = zero_points ? zero_points->constant()->count() : 1;
  if (zero_count != 1 && zero_count != count) return std::nullopt;
  if (count == 1) return result.scale() > 0 ? std::optional(result) : std::nullopt;
  if (!integers.ranked) return std::nullopt;
  result.axis =
      static_cast<int64_t>(normalise_axis(node.attributes.integer("axis"), integers.rank()));
  result.block_size = node.attributes.integer("block_size");
  const bool is_checked = result.block_size == 0
                              ? integers.shape[static_cast<size_t>(result.axis)].known()
                              : integers.is_static();
  return is_checked ? std::optional(result) : std::nullopt;
}

float Quantisation::scale() const {
  return static_cast<float>(scales->constant()->real(0));
}

int64_t Quantisation::zero_point() const {
  return zero_points ? zero_points->constant()->integer(0) : 0;
}

int64_t Quantisation::nearest(double real) const {
  const auto [least, most] = sdk::integer_range(dtype);
  const double steps = std::nearbyint(static_cast<float>(real) / scale());
  return static_cast<int64_t>(std::clamp(steps + static_cast<double>(zero_point()),
                                         static_cast<double>(least), static_cast<double>(most)));
}

bool Quantisation::matches(const Quantisation& other) const {
  return is_per_tensor() && other.is_per_tensor() && dtype == other.dtype &&
         scale() == other.scale() && zero_point() == other.zero_point();
}

std::vector<int32_t> Quantisation::listed_zero_points() const {
  if (!zero_points) return {};
  const Tensor& given = *zero_points->constant();
  std::vector<int32_t> list(scales->constant()->count(), static_cast<int32_t>(zero_point()));
  // Weights in blocks have millions, so those of up to 8 bits are read without Tensor's checks.
  const size_t bits = sdk::dtype_info(dtype).bits;
  const int64_t sign = -sdk::integer_range(dtype).least;
  for (size_t i = 1, count = given.count(); i < count; ++i) {
    list[i] = static_cast<int32_t>(
        bits > 8 ? given.integer(i) : (sdk::load_code(given.data(), bits, i) ^ sign) - sign);
  }
  if (std::all_of(list.begin(), list.end(), std::logical_not<>())) list.clear();
  return list;
}

ValuePtr Quantisation::add_quantise(Builder& builder, const ValuePtr& reals) const {
  return builder.add("QuantizeLinear", {reals, scales, zero_points},
                     {{"axis", axis}, {"block_size", block_size}, {"output_dtype", dtype}});
}

ValuePtr Quantisation::add_dequantise(Builder& builder, const ValuePtr& integers) const {
  return builder.add("DequantizeLinear", {integers, scales, zero_points},
                     {{"axis", axis}, {"block_size", block_size}});
}

ValuePtr add_dequantised(Builder& builder, const Node& node) {
  const QuantisedOperands& operands = *node.quantised;
  Node real{.op = node.op,
            .attributes = node.attributes,
            .inputs = node.inputs,
            .outputs = new_values(1)};
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    if (const std::optional<Quantisation>& input = operands.inputs[i]) {
      real.inputs[i] = input->add_dequantise(builder, real.inputs[i]);
    }
  }
  const ValuePtr result = builder.add(std::move(real))[0];
  return operands.output ? operands.output->add_quantise(builder, result) : result;
}

bool needs_quantised_creator(const Node& node) {
  if (node.quantised || has_narrow_value(node.inputs) || has_narrow_value(node.outputs))
    return true;
  return node.is("Subgraph") && std::any_of(node.bodies[0].nodes.begin(),
                                            node.bodies[0].nodes.end(), needs_quantised_creator);
}

}  // namespace tenon::core
