// Gathers the converters, and makes one for a plugin's op.
#include "core/import/tflite/ops/converters.hpp"

#include <tenon/sdk/once.hpp>

#include "core/import/tflite/ops/custom_options.hpp"

namespace tenon::core::tflite {
namespace {

Converters list_builtins() {
  Converters table;
  for (const auto add : {add_control_flow, add_generators, add_image_layers, add_indexing,
                         add_pointwise, add_products, add_recurrent_layers, add_reductions,
                         add_reshaping, add_slicing, add_suppression, add_spectra}) {
    add(table);
  }
  return table;
}

Operands call_plugin(const Call& call, const Op& op) {
  Node node{.op = &op,
            .attributes = custom_attributes(call.custom_options()),
            .outputs = new_values(call.output_count())};
  for (size_t i = 0; i < call.operands().size(); ++i) {
    node.inputs.push_back(call.has(i) ? call.real(i).value() : nullptr);
  }
  Operands results;
  for (const Term output : call.builder().add(std::move(node))) results.emplace_back(output);
  return results;
}

Converters list_customs() {
  return {{"Convolution2DTransposeBias", transposed_conv_with_bias},
          {"MaxPoolingWithArgmax2D", max_pool_with_indices},
          {"MaxUnpooling2D", max_unpool},
          {"TFLite_Detection_PostProcess", detection_post_process}};
}

}  // namespace

Converter find_converter(const Kind& kind, const ImportOptions& options) {
  const Converters& builtins = sdk::made_once([] { return list_builtins(); });
  const Converters& customs = sdk::made_once([] { return list_customs(); });
  if (kind.is_custom && options.find_custom_op) {
    if (const Op* op = options.find_custom_op("tflite::" + kind.name)) {
      return [op](const Call& call) { return call_plugin(call, *op); };
    }
  }
  const Converters& table = kind.is_custom ? customs : builtins;
  const auto found = table.find(kind.name);
  return found == table.end() ? Converter() : found->second;
}

}  // namespace tenon::core::tflite
