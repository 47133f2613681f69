// Finds the generators for an op.
#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// Up to three inputs of one shape, and no attributes. The op's own rule refuses a wrong guess.
void guess_operands(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::any);
  const Shape shape = draft.shape(1, 4);
  Values inputs(draft.pick<size_t>({1, 2, 3}));
  for (Value& input : inputs) input = draft.input(dtype, shape);
  draft.outputs = {draft.node(op, inputs)};
}

Generators all_generators() {
  Generators all;
  add_network_generators(all);
  add_pointwise_generators(all);
  add_movement_generators(all);
  add_window_generators(all);
  add_product_generators(all);
  add_narrow_generators(all);
  add_reduction_generators(all);
  add_indexing_generators(all);
  add_sampling_generators(all);
  add_series_generators(all);
  add_quantised_generators(all);
  return all;
}

}  // namespace

Generators generators_for(const std::string& op) {
  Generators found = all_generators();
  std::erase_if(found,
                [&](const Generator& each) { return each.op != op && each.primitive != op; });
  if (found.empty()) found.push_back({op, "", guess_operands});
  return found;
}

Generators partition_generators() {
  Generators found = all_generators();
  for (int repeat = 0; repeat < 4; ++repeat) add_network_generators(found);
  return found;
}

}  // namespace tenon::cli
