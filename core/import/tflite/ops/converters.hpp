// The table of the operators that can be imported, each with the function that builds its nodes.
#pragma once

#include <functional>
#include <map>

#include "core/import/import.hpp"
#include "core/import/tflite/call.hpp"

namespace tenon::core::tflite {

/// Returns a result for each output. A float is then quantised if the file declares it so.
using Converter = std::function<Operands(const Call&)>;
using Converters = std::map<std::string, Converter, std::less<>>;

/// Empty if the operator is not supported.
Converter find_converter(const Kind& kind, const ImportOptions& options);

/// Each file's builtins.
void add_control_flow(Converters& table);
void add_generators(Converters& table);
void add_image_layers(Converters& table);
void add_indexing(Converters& table);
void add_pointwise(Converters& table);
void add_products(Converters& table);
void add_recurrent_layers(Converters& table);
void add_reductions(Converters& table);
void add_reshaping(Converters& table);
void add_slicing(Converters& table);
void add_suppression(Converters& table);
/// It also lets some of the others take complex numbers, so it comes last.
void add_spectra(Converters& table);

/// The custom ops that need no plugin.
Operands detection_post_process(const Call& call);
Operands transposed_conv_with_bias(const Call& call);
Operands max_pool_with_indices(const Call& call);
Operands max_unpool(const Call& call);

/// What several families share.
Term activate(const Lowering& g, const Term& x, schema::Activation activation);
/// For weights that meet floats: converters of 2018 stored signed ones as uint8.
void refuse_unsigned_weights(const Term& weights);
/// The weights of a product whose other factor is input `x`.
Term product_weights(const Call& call, size_t i, size_t x, const Order& wanted = {});

}  // namespace tenon::core::tflite
