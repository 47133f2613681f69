// The table of built-in ops, and all that their definitions are written with.
#pragma once

#include "core/error.hpp"
#include "core/graph/op_definition.hpp"
#include "core/ops/builder.hpp"
#include "core/ops/rule_context.hpp"
#include "core/raster/region.hpp"

namespace tenon::core {

/// A mask of input numbers.
template <class... Indices>
constexpr uint64_t inputs_at(Indices... indices) {
  return (uint64_t{0} | ... | (uint64_t{1} << indices));
}

using Ops = std::vector<Op>;

/// Each folder's list.
void add_primitive_ops(Ops& ops);
void add_pointwise_ops(Ops& ops);
void add_composite_ops(Ops& ops);
void add_movement_ops(Ops& ops);
void add_control_ops(Ops& ops);

/// In order of name.
const Ops& builtin_ops();
/// Null if there is none of that name.
const Op* find_builtin_op(std::string_view name);

}  // namespace tenon::core
