// The ops that ONNX Runtime's tools put into published models. Each is lowered as it is imported.
#pragma once

#include "core/ops/composite/lowering.hpp"

namespace tenon::core {

void add_microsoft_ops(Ops& ops);

void add_fused_layer_ops(Ops& ops);
void add_linear_quantised_ops(Ops& ops);
void add_multi_head_ops(Ops& ops);
void add_group_query_ops(Ops& ops);
void add_block_quantised_ops(Ops& ops);

/// Gives an op its domain and its lowering.
Op microsoft_op(Op op, Terms (*lower)(const Lowering&));

/// Throws if an attribute, which asks for something that is not supported, is not 0.
void refuse_flag(const Lowering& g, std::string_view name);
/// An input that must be given, though an earlier one may be omitted.
Term required_input(const Lowering& g, size_t i, std::string_view role);
/// Throws if an input, which asks for something that is not supported, is given.
void refuse_input(const Lowering& g, size_t i, std::string_view role);

/// `x + term`, where `term` may be omitted.
Term plus_optional(const Term& x, const Term& term);

/// The attribute `scale`, for which 0 means 1 / sqrt(head size).
double attention_scale(const Lowering& g, const Term& queries);

/// From [batch, length, heads * size] to [batch, heads, length, size].
Term heads_first(const Lowering& g, const Term& packed, int64_t heads, std::string_view role);

}  // namespace tenon::core
