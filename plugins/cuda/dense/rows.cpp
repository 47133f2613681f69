// Norms and Softmax along a last axis of known length. As a Subgraph they take in the Elementwise
// before them, such as a residual sum, and a Cast after them.
#include <tenon/sdk/expression_source.hpp>

#include <algorithm>
#include <bit>
#include <map>

#include "cuda/dense/kernels.hpp"
#include "cuda/dense/octets.hpp"
#include "cuda/frame/function.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t most_row_size = 32768;

bool is_row_op(const sdk::Node& node) {
  return node.op() == "LayerNormalization" || node.op() == "RMSNormalization" ||
         node.op() == "Softmax";
}

/// Empty if the kernel can run this row op.
std::string row_refusal(const sdk::Node& node) {
  const sdk::Operand x = node.input(0);
  const auto axis = node.attribute<int64_t>("axis");
  if (x.rank() < 1 || (axis != -1 && axis != x.rank() - 1)) return "takes the last axis alone";
  const int64_t size = x.dims().back();
  if (size < 1 || size > most_row_size || size % octet != 0) {
    return sdk::text("takes a known length that is a multiple of 8, up to ", most_row_size);
  }
  if (!has_octets(x.dtype()) || node.output(0).dtype() != x.dtype() ||
      node.attribute<tenon_dtype>("stash_type", TENON_FLOAT32) == TENON_FLOAT64) {
    return "takes float32, float16 or bfloat16 throughout";
  }
  if (node.has_output(1) || node.has_output(2)) return "gives no statistics";
  if (!node.expression().empty()) return "takes no epilogue";
  for (size_t i = 1; i < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    const sdk::Operand factor = node.input(i);
    if (factor.dtype() != x.dtype() || factor.rank() != 1 || factor.dims()[0] != size) {
      return "takes a scale and a bias that are like one row";
    }
  }
  return "";
}

bool is_float_cast(const sdk::Node& node) {
  const sdk::Expression expression = node.expression();
  return node.op() == "Elementwise" && node.input_count() == 1 && expression.size() == 2 &&
         expression[0].opcode == TENON_OP_INPUT && expression[1].opcode == TENON_OP_CAST &&
         has_octets(expression[1].dtype);
}

/// The place of a value among a node's operands.
std::optional<size_t> place_among_inputs(const sdk::Node& node, size_t id) {
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i) && node.input(i).id() == id) return i;
  }
  return std::nullopt;
}

/// A row op alone, or a Subgraph of [Elementwise] row op [Cast].
struct RowParts {
  explicit RowParts(const sdk::Node& node) : op(node), last(node) {
    if (node.op() != "Subgraph") return;
    if (!is_row_op(node.part(0))) before = node.part(0);
    op = node.part(before ? 1 : 0);
    last = node.part(node.part_count() - 1);
  }

  std::optional<sdk::Node> before;
  sdk::Node op;
  sdk::Node last;
};

class Rows : public gpu::Launcher {
 public:
  static constexpr const char* name = "Rows";

  static void consider(const sdk::Node& node, sdk::Offer& offer, const gpu::Device& device) {
    const RowParts parts(node);
    std::string reason = row_refusal(parts.op);
    if (reason.empty() && parts.before) {
      reason = sdk::expression_refusal(parts.before->expression(), device.limits().has_float64);
    }
    if (!reason.empty()) return offer.decline(reason);
    if (node.op() != "Subgraph") return offer.allow_in_place(0);
    const size_t count = node.output_count();
    if (node.output(count - 1).id() != parts.last.output(0).id() || count > 2 ||
        (count == 2 && node.output(0).id() != parts.op.input(0).id())) {
      return offer.decline("cannot give the value before the Cast");
    }
    for (size_t i = 1; i < parts.op.input_count(); ++i) {
      if (parts.op.has_input(i) && !place_among_inputs(node, parts.op.input(i).id())) {
        return offer.decline("takes a scale and a bias that are made elsewhere");
      }
    }
  }

  explicit Rows(const sdk::Node& node) {
    const RowParts parts(node);
    const sdk::Node& op = parts.op;
    const auto place_of = [&](const sdk::Node& part, size_t input) {
      return part.has_input(input) ? place_among_inputs(node, part.input(input).id())
                                   : std::nullopt;
    };
    dtype_ = op.input(0).dtype();
    is_softmax_ = op.op() == "Softmax";
    is_log_ = op.attribute<bool>("log", false);
    subtracts_mean_ = op.op() == "LayerNormalization";
    epsilon_ = op.attribute<float>("epsilon", 0);
    scale_ = place_of(op, 1);
    bias_ = place_of(op, 2);
    keeps_values_ = parts.before && node.output_count() == 2;
    values_ = {{TENON_OP_INPUT, dtype_, {-1, -1, -1}, {.integer = 0}}};
    if (!parts.before) return;
    values_.assign(parts.before->expression().begin(), parts.before->expression().end());
    for (tenon_instruction& instruction : values_) {
      if (instruction.opcode != TENON_OP_INPUT) continue;
      int64_t& input = instruction.immediate.integer;
      input = static_cast<int64_t>(place_of(*parts.before, static_cast<size_t>(input)).value());
    }
  }

  gpu::Launches resize(sdk::ResizeContext& context) const {
    const size_t result = keeps_values_ ? 1 : 0;
    const sdk::Tensor output = context.output(result);
    const int64_t size = output.dim(-1);
    const int64_t count = output.count() / size;
    const int64_t team = team_size(size / octet, count, context.device<Device>().limits());
    const OctetExpression values(values_, context, -1);

    gpu::Source source = with_octets(gpu::wide_source(), dtype_);
    source.dtype("OUT", output.dtype()).define("KEEPS_VALUES", keeps_values_);
    source.define("TEAM", team).define("HELD", sdk::ceil_div(size / octet, team));
    source.define("IS_SOFTMAX", is_softmax_).define("IS_LOG", is_log_);
    source.define("SUBTRACTS_MEAN", subtracts_mean_);
    source.define("HAS_SCALE", scale_.has_value()).define("HAS_BIAS", bias_.has_value());
    source.append(values.code()).file("dense/rows.cu", embedded_file);

    gpu::Launch launch(context, source, "rows");
    launch.output(result).output(0);
    for (const std::optional<size_t>& input : {scale_, bias_})
      input ? launch.input(*input) : launch.absent();
    values.add_arguments(launch.index(count).integer(size).value(epsilon_));
    launch.over(count * team, std::max(team, gpu::Launch::usual_group_size));
    launch.function<Function>().set_shared_bytes(team > 32 ? 32 * sizeof(float) : 0);
    return launch;
  }

 private:
  /// A thread holds up to four octets, but only one where rows are too few to fill the device.
  static int64_t team_size(int64_t octets, int64_t rows, const gpu::Limits& limits) {
    const int64_t held = rows * octets < 256 * limits.compute_units ? 1 : 4;
    const auto threads = std::bit_ceil(static_cast<uint64_t>(sdk::ceil_div(octets, held)));
    return std::min(static_cast<int64_t>(threads), limits.group_size);
  }

  std::vector<tenon_instruction> values_;
  tenon_dtype dtype_;
  bool is_softmax_;
  bool is_log_;
  bool subtracts_mean_;
  bool keeps_values_;
  float epsilon_;
  std::optional<size_t> scale_;
  std::optional<size_t> bias_;
};

struct FusedRows : Rows {
  static constexpr const char* name = "Rows-fused";

  using Rows::Rows;

  static void find(const sdk::Graph& graph) {
    std::map<size_t, size_t> elementwise_of;  // by the value that it makes
    std::map<size_t, size_t> cast_of;         // by the value that it reads
    for (size_t i = 0; i < graph.size(); ++i) {
      const sdk::Node node = graph.node(i);
      if (node.op() == "Elementwise") elementwise_of[node.output(0).id()] = i;
      if (is_float_cast(node)) cast_of[node.input(0).id()] = i;
    }
    for (size_t i = 0; i < graph.size(); ++i) {
      const sdk::Node node = graph.node(i);
      if (!is_row_op(node)) continue;
      const auto before = elementwise_of.find(node.input(0).id());
      const auto after = cast_of.find(node.output(0).id());
      const bool has_before = before != elementwise_of.end();
      const bool has_after = after != cast_of.end();
      if (has_before) graph.propose(std::array{before->second, i});
      if (has_after) graph.propose(std::array{i, after->second});
      if (has_before && has_after) graph.propose(std::array{before->second, i, after->second});
    }
  }
};

}  // namespace

void add_rows(const gpu::Registry& registry) {
  for (const char* op : {"LayerNormalization", "RMSNormalization", "Softmax"}) {
    registry.add<Rows>(op, TENON_DTYPE_ANY, TENON_FORMAT_PLAIN, dense_priority);
  }
  registry.add<FusedRows>("Subgraph", TENON_DTYPE_ANY, TENON_FORMAT_PLAIN, dense_priority);
}

}  // namespace tenon::cuda
