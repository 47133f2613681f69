// Plans a stage whose shapes change a little in every run, as a decoder's do with each token.
//
// A slot is *restless* if its shape, or the elements that the plan knows, differ from run to run.
// An *outline* is the plan of all the steps that touch no restless slot, with gaps for the others.
// It serves many runs, each of which plans only a *patch* for the gaps. The outline owns the memory
// of every slot that is not restless, whichever of the two reads or writes it.
#pragma once

#include "core/runtime/plan/stage.hpp"

namespace tenon::core {

struct Outline;

/// For the stage that starts at one step, in one frame.
class Reviser {
 public:
  /// A patch on an outline; or an ordinary plan, if too much has changed since the last.
  std::shared_ptr<const Stage> plan(const Program& program, size_t start,
                                    std::span<const Binding> slots);

 private:
  std::shared_ptr<const Outline> latest_;  // shows what has changed
  std::shared_ptr<const Outline> useful_;  // the latest with few enough gaps
};

}  // namespace tenon::core
