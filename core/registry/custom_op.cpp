// Calls a plugin's shape rule from the core's rules.
#include "core/registry/custom_op.hpp"

#include "core/registry/node_view.hpp"
#include "core/registry/plugin.hpp"

namespace tenon::core {
namespace {

struct Answers {
  static void set_output(const tenon_shape_context* context, size_t output, tenon_dtype dtype,
                         int32_t rank, const int64_t* dims) {
    auto& self = *static_cast<Answers*>(context->host_data);
    if (output >= self.outputs.size() || self.status != TENON_OK) return;
    self.status = sdk::guard(&self.error, [&] {
      if (rank > TENON_MAX_RANK) unsupported("rank {} is above {}", rank, TENON_MAX_RANK);
      Facts& facts = self.outputs[output] = {.dtype = dtype, .ranked = rank >= 0};
      for (int32_t axis = 0; axis < rank; ++axis) {
        facts.shape.push_back(dims[axis] < 0 ? Dim::unknown() : dims[axis]);
      }
    });
  }

  std::vector<Facts> outputs;
  tenon_status status = TENON_OK;
  tenon_error error{};
};

struct ShapeRule {
  tenon_op abi;
  std::string owner;  // "plugin NAME"
};

std::vector<Facts> ask(const ShapeRule& rule, const RuleContext& context) {
  const NodeView view(context);
  Answers answers{std::vector<Facts>(context.output_count())};
  const tenon_shape_context raw{sizeof raw, view.get(), Answers::set_output, &answers};
  tenon_error error{};
  const tenon_status status = rule.abi.infer(rule.abi.user_data, &raw, &error);
  if (status != TENON_OK) throw plugin_failure(status, error, rule.owner);
  if (answers.status != TENON_OK) throw plugin_failure(answers.status, answers.error, rule.owner);
  for (size_t i = 0; i < answers.outputs.size(); ++i) {
    if (context.has_output(i) && sdk::byte_size(answers.outputs[i].dtype) == 0) {
      fail(TENON_ERROR_PLUGIN, "the op's shape rule gave no dtype for output {} ({})", i,
           rule.owner);
    }
  }
  return std::move(answers.outputs);
}

void set_shapes(const ShapeRule& rule, RuleContext& context) {
  const std::vector<Facts> outputs = ask(rule, context);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].ranked) continue;
    if ((rule.abi.flags & TENON_DATA_DEPENDENT) != 0 && context.phase() == Phase::facts) {
      context.set_rank(i, outputs[i].rank());
    } else {
      context.set_shape(i, outputs[i].shape);
    }
  }
}

void set_types(const ShapeRule& rule, RuleContext& context) {
  if (context.phase() != Phase::facts) return;  // a hint takes its dtype from the facts
  const std::vector<Facts> outputs = ask(rule, context);
  for (size_t i = 0; i < outputs.size(); ++i) context.set_dtype(i, outputs[i].dtype);
}

}  // namespace

Op make_custom_op(const tenon_op& abi, const std::string& plugin) {
  const ShapeRule rule{abi, "plugin " + plugin};
  return {.name = abi.name,
          .inputs = {0, Arity::many},
          .outputs = {1, Arity::many},
          .shaping_inputs = abi.shaping_inputs,
          .data_dependent = (abi.flags & TENON_DATA_DEPENDENT) != 0,
          .random = (abi.flags & TENON_RANDOM) != 0,
          .takes_unranked = true,
          .custom = true,
          .types = [rule](RuleContext& context) { set_types(rule, context); },
          .shapes = [rule](RuleContext& context) { set_shapes(rule, context); }};
}

}  // namespace tenon::core
