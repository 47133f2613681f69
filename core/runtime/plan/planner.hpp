// Plans one step after another: shapes, shape arithmetic, branches, kernels' resizes.
#pragma once

#include "core/ops/op.hpp"
#include "core/runtime/plan/raster_planner.hpp"

namespace tenon::core {

class Planner {
 public:
  /// `outline` is null, or has planned the stage but for the gaps that this one is to fill.
  Planner(const Program& program, std::span<const Binding> slots, std::vector<StepNote>* notes,
          const StageBuilder* outline = nullptr)
      : program_(&program), builder_(program, slots, notes, outline), rasters_(builder_) {}

  StageBuilder& builder() { return builder_; }
  const StageBuilder& builder() const { return builder_; }
  RasterPlanner& rasters() { return rasters_; }

  /// Calls `plan(position)`, which returns the next position, until the stage must end. Returns the
  /// position at which it does.
  template <class Plan>
  size_t walk(size_t position, const Plan& plan) {
    while (position < program_->steps.size()) {
      const Step& step = program_->steps[position];
      if (!can_plan(step)) break;
      position = plan(position);
      if (step.kind == Step::Kind::kernel && step.node.op->data_dependent) break;
    }
    return position;
  }

  /// Learns the elements that the step needs. False if the stage must first run to compute them.
  bool can_plan(const Step& step);

  /// Returns the position of the next step. Without `adds_tasks`, the step's outputs get their
  /// shapes, and their elements if the step is shape arithmetic, and no more.
  size_t plan_step(size_t position, bool adds_tasks = true);

  std::shared_ptr<const Stage> finish(size_t next_step);

 private:
  using Items = boost::container::small_vector<Item, 6>;

  bool is_true(Slot condition);
  void join(Slot from, Slot to);
  void plan_node(const Step& step, bool adds_tasks);
  void define_outputs(const Step& step);
  void plan_raster(const Step& step, RuleContext& context);
  void plan_call(const Step& step, std::span<const uint32_t> flags, double flops);
  Item input_item(const Step& step, size_t input, uint32_t flags);
  std::optional<Place> find_spent(const Items& inputs, std::span<const uint32_t> flags,
                                  const Item& output);

  const Program* program_;
  StageBuilder builder_;
  RasterPlanner rasters_;
  size_t position_ = 0;
  Broadcaster broadcaster_;
  std::vector<const Facts*> inputs_;  // of the step in hand
  std::vector<Facts> outputs_;
};

}  // namespace tenon::core
