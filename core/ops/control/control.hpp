// The ops that the core runs itself, and the one that stands for several others.
#pragma once

#include "core/ops/op.hpp"

namespace tenon::core {

Op if_op();
Op loop_op();
Op subgraph_op();
void add_sequence_ops(Ops& ops);
void add_optional_ops(Ops& ops);

/// A loop's body is examined again whenever something that was assumed of a carried value proves
/// false. That multiplies with each loop inside it, so only the three innermost start from exact
/// shapes, and each gives up all that it assumes after this many passes.
inline constexpr size_t most_exact_passes = 4;
bool nests_many_loops(const Graph& body);
void forget_rank(Facts& facts);

/// Gives a body's last inputs the facts of the values that they capture.
void bind_captures(const Node& node, Graph& body);

/// Throws unless the value is a tensor of this dtype that may have one element.
void require_single(const ValuePtr& value, DType dtype, std::string_view role);

/// The ranks that a tensor may have, as Facts::item_ranks counts them.
uint32_t possible_ranks(const Facts& tensor);
/// The one rank that a sequence's or optional's tensors can have.
std::optional<size_t> item_rank(const Facts& container);

}  // namespace tenon::core
