// One linear pass over a program's steps: shapes, shape arithmetic, branches, kernels' resizes.
#include "core/runtime/plan/planner.hpp"

#include <array>

#include "core/graph/own_format.hpp"
#include "core/ops/infer.hpp"
#include "core/runtime/plan/cache_write.hpp"
#include "core/runtime/plan/shape_arithmetic.hpp"

namespace tenon::core {
namespace {

bool needs_elements(const Step& step, size_t input) {
  if (step.inputs[input] == no_slot || step.node.op == nullptr) return false;
  return step.kind != Step::Kind::shape && (step.at_resize() || is_shaping_input(step.node, input));
}

}  // namespace

bool Planner::can_plan(const Step& step) {
  if (step.kind == Step::Kind::host) return false;
  boost::container::small_vector<Slot, 8> needed;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!needs_elements(step, i)) continue;
    if (!builder_.can_know(step.inputs[i])) return false;
    needed.push_back(step.inputs[i]);
  }
  for (const Slot slot : needed) builder_.know(slot);
  return true;
}

size_t Planner::plan_step(size_t position, bool adds_tasks) {
  const Step& step = program_->steps[position];
  position_ = position;
  try {
    if (step.kind == Step::Kind::jump) return step.target;
    if (step.kind == Step::Kind::branch)
      return is_true(step.inputs[0]) ? position + 1 : step.target;
    if (step.kind == Step::Kind::join) {
      join(step.inputs[0], step.outputs[0]);
    } else {
      plan_node(step, adds_tasks);
    }
  } catch (const Error& error) {
    if (step.node.op == nullptr) throw;
    blame_inputs(step.node, error);
  }
  return position + 1;
}

std::shared_ptr<const Stage> Planner::finish(size_t next_step) {
  for (const Slot slot : builder_.survivors(next_step)) {
    if (program_->slot(slot).last_read >= next_step) rasters_.realise(slot);
  }
  return builder_.finish(next_step);
}

bool Planner::is_true(Slot condition) {
  const Tensor& value = *builder_.state(condition).facts.constant;
  if (value.count() != 1) invalid("the condition has {} elements, not one", value.count());
  return value.integer(0) != 0;
}

void Planner::join(Slot from, Slot to) {
  rasters_.realise(from);
  const SlotState& source = builder_.state(from);
  builder_.define(to, source.facts).import = source.import;
  builder_.settle(to, source.item.place);
}

void Planner::plan_node(const Step& step, bool adds_tasks) {
  inputs_.clear();
  outputs_.clear();
  for (const Slot slot : step.inputs) {
    inputs_.push_back(slot == no_slot ? nullptr : &builder_.state(slot).facts);
  }
  for (const ValuePtr& output : step.node.outputs) {
    outputs_.push_back({.dtype = output ? output->dtype() : TENON_FLOAT32});
  }
  RuleContext context(step.node, inputs_, outputs_, Phase::plan, broadcaster_);
  infer_shapes(context);
  define_outputs(step);

  if (step.at_resize()) {
    std::vector<TensorPtr> results = compute_now(step, context);
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]) builder_.settle(step.outputs[i], std::move(results[i]));
    }
    return;
  }
  if (!adds_tasks) return;
  if (step.cache) {
    plan_cache_write(step, context, builder_, rasters_);
  } else if (step.kind == Step::Kind::raster) {
    plan_raster(step, context);
  } else if (step.kind == Step::Kind::transfer) {
    plan_call(step, std::array{uint32_t{0}}, 0);
  } else {
    plan_call(step, step.node.assignment->best().input_flags, count_flops(context));
  }
}

void Planner::define_outputs(const Step& step) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (step.outputs[i] == no_slot) continue;
    if (!outputs_[i].is_static()) unsupported("its shape rule left output {} unknown", i);
    const Facts& promised = step.node.outputs[i]->facts;
    // Kernels were prepared for the facts, which a file can falsify through arithmetic that wraps.
    const auto agree = [](Dim a, Dim b) { return !conflict(a, b); };
    if (promised.ranked && !std::ranges::equal(promised.shape, outputs_[i].shape, agree)) {
      unsupported("output {} has the shape {}, but had {} when the model loaded", i,
                  to_string(outputs_[i].shape), to_string(promised.shape));
    }
    builder_.define(step.outputs[i], outputs_[i]);
  }
  if (StepNote* note = builder_.note(step)) note->shape = to_string(outputs_[0].shape);
}

void Planner::plan_raster(const Step& step, RuleContext& context) {
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const Item& item = builder_.state(step.outputs[i]).item;
    if (item.byte_size() == 0) {
      builder_.settle(step.outputs[i], builder_.allocate(item));
    } else {
      rasters_.defer(step, i, step.node.op->regions(context, i));
    }
  }
}

void Planner::plan_call(const Step& step, std::span<const uint32_t> flags, double flops) {
  Items inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (step.inputs[i] != no_slot) inputs[i] = input_item(step, i, flags[i]);
  }
  Items outputs(step.outputs.size());
  bool has_work = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (step.outputs[i] == no_slot) continue;
    const SlotState& made = builder_.state(step.outputs[i]);
    outputs[i] = made.item;
    if (!made.is_foreign) {
      const std::optional<Place> reused =
          i == 0 ? find_spent(inputs, flags, outputs[0]) : std::nullopt;
      outputs[i].place = reused ? *reused : builder_.allocate(outputs[i]);
      builder_.settle(step.outputs[i], outputs[i].place);
    }
    has_work = has_work || outputs[i].byte_size() != 0;
  }
  if (!has_work) return;
  std::string algorithm = builder_.add_task(step, {inputs.data(), inputs.size()},
                                            {outputs.data(), outputs.size()}, nullptr, flops);
  if (StepNote* note = builder_.note(step)) note->algorithm = std::move(algorithm);
}

Item Planner::input_item(const Step& step, size_t input, uint32_t flags) {
  const Slot slot = step.inputs[input];
  if ((flags & TENON_INPUT_STRIDED) != 0) {
    if (const std::optional<Item> view = rasters_.view(slot)) return *view;
  }
  rasters_.realise(slot);
  const SlotState& state = builder_.state(slot);
  Item item = state.item;
  if (is_shaping_input(step.node, input)) item.known = state.facts.constant->data();
  return item;
}

/// The place of an input that the output may overwrite, because nothing will read it again.
std::optional<Place> Planner::find_spent(const Items& inputs, std::span<const uint32_t> flags,
                                         const Item& output) {
  const Buffers& buffers = builder_.buffers();
  const auto is_like_output = [&](const Item& item) {
    return item.strides == nullptr && item.format == output.format && *item.dims == *output.dims &&
           sdk::dtype_info(item.dtype).bits == sdk::dtype_info(output.dtype).bits &&
           (item.dtype == output.dtype || !is_own_format(item.format));
  };
  for (size_t first = 0; first < inputs.size(); ++first) {
    const Item& candidate = inputs[first];
    if ((flags[first] & TENON_INPUT_IN_PLACE) == 0 || !buffers.is_free(candidate.place) ||
        buffers.kept_until(candidate.place) > position_) {
      continue;
    }
    // Every input in that buffer must be the same elements, and be open to this.
    const Place place = buffers.outermost(candidate.place);
    bool is_safe = true;
    for (size_t i = 0; i < inputs.size() && is_safe; ++i) {
      const Place other = buffers.outermost(inputs[i].place);
      is_safe = other.buffer != place.buffer || ((flags[i] & TENON_INPUT_IN_PLACE) != 0 &&
                                                 other == place && is_like_output(inputs[i]));
    }
    if (is_safe) return candidate.place;
  }
  return std::nullopt;
}

std::shared_ptr<const Stage> plan_stage(const Program& program, size_t start,
                                        std::span<const Binding> slots,
                                        std::vector<StepNote>* notes) {
  Planner planner(program, slots, notes);
  return planner.finish(
      planner.walk(start, [&](size_t position) { return planner.plan_step(position); }));
}

}  // namespace tenon::core
