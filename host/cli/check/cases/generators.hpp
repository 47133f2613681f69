// The generators of cases, each for one op.
#pragma once

#include "cli/check/cases/draft.hpp"

namespace tenon::cli {

struct Generator {
  /// The op of the model's node, which is passed to `write`; "" for a model of several.
  std::string op;
  /// The op that kernels may see in its place: "Elementwise", "Pool", "Subgraph"; else "".
  std::string primitive;
  /// Builds the model, and sets the draft's outputs.
  std::function<void(Draft&, const std::string& op)> write;
};

using Generators = std::vector<Generator>;

/// Those for a kernel's op, the most typical first. An op that has none gets one that guesses.
Generators generators_for(const std::string& op);

/// For a creator that takes any op as part of a partition: whole blocks, and each op alone.
Generators partition_generators();

/// Each file's list.
void add_pointwise_generators(Generators& all);
void add_movement_generators(Generators& all);
void add_window_generators(Generators& all);
void add_product_generators(Generators& all);
void add_narrow_generators(Generators& all);
void add_reduction_generators(Generators& all);
void add_indexing_generators(Generators& all);
void add_sampling_generators(Generators& all);
void add_series_generators(Generators& all);
void add_quantised_generators(Generators& all);
void add_network_generators(Generators& all);

/// A function of one value that is continuous, so that it does not magnify a rounding error.
Value activate(Draft& draft, const Value& value);

/// Puts pointwise ops after the draft's one output, which has these known dimensions.
void add_epilogue(Draft& draft, const Integers& dims);

}  // namespace tenon::cli
