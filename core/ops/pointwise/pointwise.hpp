// How a pointwise op is defined: by its formula, from which its rules and its lowering follow.
#pragma once

#include "core/ops/op.hpp"
#include "core/ops/pointwise/opcodes.hpp"
#include "core/ops/pointwise/term.hpp"

namespace tenon::core {

/// Gets a term for every input that the op can have, or that the node has if there may be many.
using PointwiseFormula = std::function<Term(const Terms&, const Attributes&)>;

/// An op whose inputs have one dtype, from `domain`, and broadcast to its output.
Op pointwise_op(std::string name, Arity inputs, Domain domain, const PointwiseFormula& formula,
                Attributes defaults = {});
/// One that is a single instruction.
Op opcode_op(std::string name, Domain domain, tenon_opcode opcode);

/// Throws unless the dtype of an operand, which `role` names, is in the domain.
void require_domain(DType dtype, Domain domain, std::string_view role);
/// Throws unless `shape`, which `role` names, broadcasts to `target` and leaves it as it is.
void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view role);

void add_arithmetic_ops(Ops& ops);
void add_logic_ops(Ops& ops);
void add_activation_ops(Ops& ops);
void add_cast_ops(Ops& ops);

}  // namespace tenon::core
