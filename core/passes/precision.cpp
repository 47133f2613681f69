// Inserts the Casts for a lower precision.
#include "core/passes/precision.hpp"

#include "core/passes/rewriter.hpp"

namespace tenon::core {

void lower_precision(Graph& graph, Workspace& workspace, DType dtype) {
  Rewriter::apply(graph, workspace, [&](Rewriter& rewriter, Node& node) -> std::optional<Values> {
    const bool is_dense =
        node.is("Conv") || node.is("ConvTranspose") || node.is("MatMul") || node.is("Gemm");
    if (!is_dense || node.outputs[0]->dtype() != TENON_FLOAT32) return std::nullopt;
    Node narrow = node;
    narrow.outputs = new_values(1);
    for (ValuePtr& input : narrow.inputs) {
      if (input) input = rewriter.add("Cast", {input}, {{"to", dtype}});
    }
    return Values{
        rewriter.add("Cast", rewriter.add(std::move(narrow)), {{"to", int{TENON_FLOAT32}}})};
  });
}

}  // namespace tenon::core
