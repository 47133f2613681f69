// The steps that the core runs itself, between stages.
#pragma once

#include "core/runtime/frame.hpp"

namespace tenon::core {

/// One call of such a step.
struct HostStep {
  bool has_input(size_t i) const { return i < step->inputs.size() && step->inputs[i] != no_slot; }
  const Binding& input(size_t i) const { return frame->slot(step->inputs[i]); }
  Binding& output(size_t i) const { return frame->slot(step->outputs[i]); }
  Cell& output_cell(size_t i) const { return frame->cell(step->outputs[i]); }
  const Facts& input_facts(size_t i) const { return step->node.inputs[i]->facts; }
  const Facts& output_facts(size_t i) const { return step->node.outputs[i]->facts; }

  Frame* frame;
  const Step* step;
  Run* run;
};

using HostFunction = void (*)(const HostStep&);

HostFunction find_host_step(std::string_view op);

void run_loop(const HostStep& call);
/// Hands a sequence or optional from input 0 to output 0.
void pass_collection(const HostStep& call);

/// Copies a plain tensor's elements into the cell, and binds it to the copy.
void keep_copy(Binding& binding, DType dtype, Cell& cell);

/// The one element of an integer or bool tensor; `role` names it in the message if it has more.
int64_t read_single(const Binding& binding, DType dtype, std::string_view role);

}  // namespace tenon::core
