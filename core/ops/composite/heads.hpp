// How the attention ops pack their heads into one axis.
#pragma once

#include <cmath>

#include "core/ops/composite/lowering.hpp"

namespace tenon::core {

/// Whether input 0 has rank 3. If its rank is unknown, an attribute that only rank 3 needs tells.
inline bool is_packed(const Lowering& g, std::string_view heads_attribute) {
  const Facts& facts = g.node().inputs[0]->facts;
  return facts.ranked ? facts.rank() == 3 : g.attributes().has(heads_attribute);
}

/// Throws unless the heads divide the width.
inline Dim head_size(Dim width, int64_t heads, std::string_view role) {
  if (width.value_or(0) % heads != 0) {
    invalid("{} has {} features, which do not divide into {} heads", role, width.value(), heads);
  }
  return floor_div(width, heads);
}

/// From [batch, length, heads * size] to [batch, length, heads, size].
inline Term split_heads(const Lowering& g, const Term& packed, int64_t heads,
                        std::string_view role) {
  const Term x = g.with_rank(packed, 3, role);
  head_size(known_dim(x, 2), heads, role);
  return g.reshape(x, {g.shape(x, 0, 2), heads, g.dim(x, 2) / heads});
}

/// The other way.
inline Term merge_heads(const Lowering& g, const Term& x) {
  return g.reshape(x, {g.shape(x, 0, 2), g.dim(x, 2) * g.dim(x, 3)});
}

/// Throws unless each head of the keys serves the same number of heads of the queries.
inline void require_head_groups(Dim query_heads, Dim key_heads) {
  if (!query_heads.known() || !key_heads.known()) return;
  if (key_heads != 0 && query_heads.value() % key_heads.value() == 0) return;
  invalid("{} query heads do not divide among {} key heads", query_heads.value(),
          key_heads.value());
}

/// 1 / sqrt(head size): the usual scale of the scores.
inline Term default_scale(const Lowering& g, const Term& queries) {
  const DType dtype = wide_dtype(queries.dtype());
  const Dim size = known_dim(queries, -1);
  if (size.known()) return Builder::scalar(dtype, 1 / std::sqrt(static_cast<double>(size.value())));
  return g.compute(1 / sqrt(cast(g.dim(queries, -1), dtype)));
}

}  // namespace tenon::core
