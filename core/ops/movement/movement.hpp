// What the ops that only move data have in common.
#pragma once

#include <tenon/sdk/tensor.hpp>

#include <bitset>

#include "core/ops/op.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core {

void add_shape_ops(Ops& ops);
void add_reshape_ops(Ops& ops);
void add_transpose_ops(Ops& ops);
void add_concat_ops(Ops& ops);
void add_slice_ops(Ops& ops);
void add_pad_ops(Ops& ops);
void add_repeat_ops(Ops& ops);
void add_cache_ops(Ops& ops);

/// The strides of a plain tensor whose dimensions are known.
sdk::PerAxis strides_of(const Shape& shape);

/// Copies a box of the given extents from the first element of `source` to that of the output.
Region box_region(size_t source, const Shape& extents, const sdk::PerAxis& source_strides,
                  const sdk::PerAxis& target_strides);

/// The elements of an input that is a list of integers; nothing if its length is not known.
std::optional<Shape> integer_list(const RuleContext& context, size_t input, std::string_view role);

using AxisSet = std::bitset<TENON_MAX_RANK>;

AxisSet to_set(const AxisList& axes);

/// The `elements` rule of any op that has `regions`: it moves the symbols as a run moves data.
std::optional<Shape> elements_by_regions(RuleContext& context);

}  // namespace tenon::core
