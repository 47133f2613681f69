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

}  // namespace

Generators generators_for(const std::string& op) {
  Generators found;
  add_pointwise_generators(found);
  add_movement_generators(found);
  add_window_generators(found);
  add_product_generators(found);
  add_reduction_generators(found);
  add_indexing_generators(found);
  add_sampling_generators(found);
  add_series_generators(found);
  add_network_generators(found);
  std::erase_if(found,
                [&](const Generator& each) { return each.op != op && each.primitive != op; });
  if (found.empty()) found.push_back({op, "", guess_operands});
  return found;
}

}  // namespace tenon::cli
