// Chooses how each input of an expression is loaded, and writes the code.
#include "cuda/dense/octets.hpp"

#include <tenon/sdk/expression_source.hpp>

#include <algorithm>

#include "common/gpu/frame/epilogue.hpp"
#include "cuda/frame/device.hpp"

namespace tenon::cuda {
namespace {

bool keeps_octets_together(const std::vector<gpu::WalkAxis>& walk) {
  if (walk.empty()) return false;
  const gpu::WalkAxis& last = walk.back();
  return last.span == 1 && last.stride == 1 && last.size % octet == 0 &&
         std::all_of(walk.begin(), walk.end() - 1,
                     [](const gpu::WalkAxis& axis) { return axis.stride % octet == 0; });
}

}  // namespace

gpu::Source with_octets(gpu::Source source, tenon_dtype dtype) {
  source.dtype("T", dtype).file("kernels/access.cu", embedded_file);
  source.file("dense/instructions.cu", embedded_file).file("dense/octets.cu", embedded_file);
  return source;
}

OctetExpression::OctetExpression(sdk::Expression expression, const sdk::Operands& operands,
                                 int64_t channel_axis, std::optional<size_t> bias)
    : instructions_(expression.begin(), expression.end()), has_bias_(bias.has_value()) {
  const sdk::Tensor output = operands.output(0);
  if (expression.empty()) {
    instructions_.push_back({TENON_OP_RESULT, output.dtype(), {-1, -1, -1}, {}});
  }
  if (bias) inputs_.push_back({*bias, output.dtype(), Access::channels});
  for (const auto& [number, dtype] : sdk::expression_inputs(expression)) {
    const sdk::Tensor tensor = operands.input(number);
    Input& input =
        inputs_.emplace_back(Input{number, dtype, Access::elements, gpu::walk_of(tensor, output)});
    if (!has_octets(dtype) || !keeps_octets_together(input.walk)) continue;
    if (gpu::is_per_channel(tensor, output, channel_axis)) {
      input.access = Access::channels;
    } else {
      input.access = input.walk.back().size == output.count() ? Access::whole : Access::octets;
    }
  }
}

std::string OctetExpression::Input::type() const {
  return access == Access::elements ? sdk::text("Lanes<VALUE(", gpu::dtype_tag(dtype), ")>")
                                    : sdk::text("OCTET(", gpu::dtype_tag(dtype), ")");
}

std::string OctetExpression::Input::load() const {
  if (access == Access::elements) {
    return sdk::text("GATHER_OCTET(", gpu::dtype_tag(dtype), ", ", name(), ", ", name(),
                     "_walk, index)");
  }
  std::string offset = access == Access::whole ? "index" : "channel";
  if (access == Access::octets) offset = sdk::text("WALK_OFFSET(", name(), "_walk, index)");
  return sdk::text(type(), "::load(", name(), " + ", offset, ")");
}

/// GELU's erfc would be most of a product's epilogue.
std::string OctetExpression::function() const {
  const std::string exact = sdk::expression_function(instructions_, "expression");
  const bool may_be_quick = std::ranges::all_of(instructions_, [](const tenon_instruction& each) {
    return each.opcode != TENON_OP_GELU || is_narrow_float(each.dtype);
  });
  return may_be_quick ? sdk::text("#define erfc quick_erfc\n", exact, "#undef erfc\n") : exact;
}

std::string OctetExpression::code() const {
  std::string parameters;
  std::string arguments;
  std::string members;
  std::string loads;
  std::string prefetches;
  std::string lanes;
  for (const Input& input : inputs_) {
    const std::string name = input.name();
    parameters += sdk::text(", INPUT(", gpu::dtype_tag(input.dtype), ", ", name, ")");
    arguments += sdk::text(", ", name, ", ", name, "_offset");
    if (input.has_walk()) {
      parameters += sdk::text(", WALK(", name, "_walk)");
      arguments += sdk::text(", ", name, "_walk, ", name, "_walk_rank");
    }
    members += sdk::text(input.type(), " ", name, "; ");
    loads += sdk::text("LOCATE(", name, "); operands.", name, " = ", input.load(), "; ");
    if (input.access == Access::whole) {
      prefetches += sdk::text("LOCATE(", name, "); prefetch(", name, " + index); ");
    }
    lanes += sdk::text(has_bias_ && lanes.empty() ? " + " : ", ", "operands.", name, "[i]");
  }
  return sdk::text(function(), "#define OPERAND_PARAMETERS ", parameters,
                   "\n#define OPERAND_ARGUMENTS ", arguments, "\n#define OPERAND_MEMBERS ", members,
                   "\n#define OPERAND_LOADS ", loads, "\n#define OPERAND_PREFETCHES ", prefetches,
                   "\n#define AND_OPERAND_LANES ", lanes, "\n", embedded_file("dense/operands.cu"));
}

void OctetExpression::add_arguments(gpu::Launch& launch) const {
  for (const Input& input : inputs_) {
    launch.input(input.number);
    if (input.has_walk()) launch.walk(input.walk);
  }
}

}  // namespace tenon::cuda
