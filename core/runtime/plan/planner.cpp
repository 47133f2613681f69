// One linear pass over a program's steps: shapes, shape arithmetic, branches, kernels' resizes.
#include <algorithm>

#include "core/graph/infer.hpp"
#include "core/graph/own_format.hpp"
#include "core/ops/op.hpp"
#include "core/runtime/plan/raster_planner.hpp"
#include "core/runtime/plan/shape_arithmetic.hpp"

namespace tenon::core {
namespace {

using Items = boost::container::small_vector<Item, 6>;

/// The facts were checked when the model loaded, so what goes wrong here is the inputs' doing.
[[noreturn]] void blame_inputs(const Node& node, const Error& error) {
  const bool is_misfit = error.status() == TENON_ERROR_INVALID_MODEL;
  blame(node.describe(), is_misfit ? Error(TENON_ERROR_INVALID_INPUT, error.what()) : error);
}

class Planner {
 public:
  Planner(const Program& program, std::span<const Binding> slots, std::vector<StepNote>* notes)
      : program_(&program), builder_(program, slots, notes), rasters_(builder_) {}

  std::shared_ptr<const Stage> plan(size_t start) {
    for (position_ = start; position_ < program_->steps.size();) {
      const Step& step = program_->steps[position_];
      if (step.kind == Step::Kind::host || !learn_needed_elements(step)) break;
      try {
        position_ = plan_step(step);
      } catch (const Error& error) {
        if (step.node.op == nullptr) throw;
        blame_inputs(step.node, error);
      }
      if (step.kind == Step::Kind::kernel && step.node.op->data_dependent) break;
    }
    for (const Slot slot : builder_.survivors(position_)) rasters_.realise(slot);
    return builder_.finish(position_);
  }

 private:
  static bool needs_elements(const Step& step, size_t input) {
    if (step.inputs[input] == no_slot || step.node.op == nullptr) return false;
    return step.kind != Step::Kind::shape &&
           (step.at_resize() || is_shaping_input(step.node, input));
  }

  /// False if the stage must first run to compute them.
  bool learn_needed_elements(const Step& step) {
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (needs_elements(step, i) && !builder_.can_know(step.inputs[i])) return false;
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (needs_elements(step, i)) builder_.know(step.inputs[i]);
    }
    return true;
  }

  /// Returns the position of the next step.
  size_t plan_step(const Step& step) {
    switch (step.kind) {
      case Step::Kind::branch:
        return is_true(step.inputs[0]) ? position_ + 1 : step.target;
      case Step::Kind::jump:
        return step.target;
      case Step::Kind::join:
        join(step.inputs[0], step.outputs[0]);
        return position_ + 1;
      default:
        plan_node(step);
        return position_ + 1;
    }
  }

  bool is_true(Slot condition) {
    const Tensor& value = *builder_.state(condition).facts.constant;
    if (value.count() != 1) invalid("the condition has {} elements, not one", value.count());
    return value.integer(0) != 0;
  }

  void join(Slot from, Slot to) {
    rasters_.realise(from);
    const SlotState& source = builder_.state(from);
    builder_.define(to, source.facts).import = source.import;
    builder_.settle(to, source.item.place);
  }

  void plan_node(const Step& step) {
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
    } else if (step.kind == Step::Kind::raster) {
      plan_raster(step, context);
    } else if (step.kind == Step::Kind::transfer) {
      plan_call(step, {0}, 0);
    } else {
      plan_call(step, step.node.assignment->best().input_flags, count_flops(context));
    }
  }

  void define_outputs(const Step& step) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (step.outputs[i] == no_slot) continue;
      if (!outputs_[i].is_static()) unsupported("its shape rule left output {} unknown", i);
      const Facts& promised = step.node.outputs[i]->facts;
      if (promised.ranked && promised.rank() != outputs_[i].rank()) {
        unsupported("output {} has rank {}, but had rank {} when the model loaded", i,
                    outputs_[i].rank(), promised.rank());
      }
      builder_.define(step.outputs[i], outputs_[i]);
    }
    if (StepNote* note = builder_.note(step)) note->shape = to_string(outputs_[0].shape);
  }

  void plan_raster(const Step& step, RuleContext& context) {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const Item& item = builder_.state(step.outputs[i]).item;
      if (item.byte_size() == 0) {
        builder_.settle(step.outputs[i], builder_.allocate(item));
      } else {
        rasters_.defer(step, i, step.node.op->regions(context, i));
      }
    }
  }

  void plan_call(const Step& step, const std::vector<uint32_t>& flags, double flops) {
    Items inputs(step.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i] != no_slot) inputs[i] = input_item(step, i, flags[i]);
    }
    Items outputs(step.outputs.size());
    bool has_work = false;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (step.outputs[i] == no_slot) continue;
      outputs[i] = builder_.state(step.outputs[i]).item;

      const std::optional<Place> reused =
          i == 0 ? find_spent(inputs, flags, outputs[0]) : std::nullopt;
      outputs[i].place = reused ? *reused : builder_.allocate(outputs[i]);
      builder_.settle(step.outputs[i], outputs[i].place);
      has_work = has_work || outputs[i].byte_size() != 0;
    }
    if (!has_work) return;
    std::string algorithm = builder_.add_task(step, {inputs.data(), inputs.size()},
                                              {outputs.data(), outputs.size()}, nullptr, flops);
    if (StepNote* note = builder_.note(step)) note->algorithm = std::move(algorithm);
  }

  Item input_item(const Step& step, size_t input, uint32_t flags) {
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
  std::optional<Place> find_spent(const Items& inputs, const std::vector<uint32_t>& flags,
                                  const Item& output) {
    const Buffers& buffers = builder_.buffers();
    const auto is_like_output = [&](const Item& item) {
      return item.strides == nullptr && item.format == output.format &&
             *item.dims == *output.dims &&
             sdk::byte_size(item.dtype) == sdk::byte_size(output.dtype) &&
             (item.dtype == output.dtype || !is_own_format(item.format));
    };
    for (const Item& candidate : inputs) {
      if (!buffers.is_free(candidate.place) || buffers.kept_until(candidate.place) > position_) {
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

  const Program* program_;
  StageBuilder builder_;
  RasterPlanner rasters_;
  size_t position_ = 0;
  Broadcaster broadcaster_;
  std::vector<const Facts*> inputs_;  // of the step in hand
  std::vector<Facts> outputs_;
};

}  // namespace

std::shared_ptr<const Stage> plan_stage(const Program& program, size_t start,
                                        std::span<const Binding> slots,
                                        std::vector<StepNote>* notes) {
  return Planner(program, slots, notes).plan(start);
}

}  // namespace tenon::core
