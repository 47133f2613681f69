// Reorders constant weights on the host.
#pragma once

#include <tenon/sdk/context.hpp>

#include <vector>

namespace tenon::cuda {

/// [matrices][rows][columns] as [matrices][columns][padded_rows], with zeros for the padding.
struct Transposition {
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t padded_rows = rows;
};

/// The elements of a node's constant input, so transposed.
std::vector<std::byte> transposed_weights(const sdk::Environment& environment,
                                          const sdk::Node& node, size_t input,
                                          const Transposition& shape);

}  // namespace tenon::cuda
