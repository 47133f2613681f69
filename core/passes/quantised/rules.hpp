// The rewrites that turn floats between QuantizeLinear and DequantizeLinear into quantised nodes.
#pragma once

#include "core/ops/quantisation.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {

/// Integers, and what they stand for.
struct Quantised {
  ValuePtr integers;
  Quantisation quantisation;
};

/// Nothing unless a DequantizeLinear with constant parameters made the value, which may be null.
std::optional<Quantised> before_dequantising(Rewriter& rewriter, const ValuePtr& value);

/// These leave an ordinary graph.
Replacement spell_out_integer_op(Rewriter& rewriter, Node& node);
Replacement recognise_dynamic_product(Rewriter& rewriter, Node& node);
Replacement move_integers(Rewriter& rewriter, Node& node);
Replacement gather_before_dequantising(Rewriter& rewriter, Node& node);
Replacement quantise_earlier(Rewriter& rewriter, Node& node);
Replacement recognise_linear(Rewriter& rewriter, Node& node);

/// These make nodes with QuantisedOperands.
Replacement absorb_quantise(Rewriter& rewriter, Node& node);
Replacement absorb_dequantised_weight(Rewriter& rewriter, Node& node);

}  // namespace tenon::core
