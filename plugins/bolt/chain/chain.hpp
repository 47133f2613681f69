// Runs a chain over strips of rows, so that its inner tensors never leave the cache.
//
// For one panel of channels at a time, the expansion fills a ring of a few rows, from which the
// window slides into the output or, before a projection, into a buffer for the band.
#pragma once

#include <tenon/sdk/context.hpp>

#include "bolt/chain/outline.hpp"
#include "bolt/layers/finisher.hpp"
#include "bolt/layers/wiring.hpp"

namespace tenon::bolt {

class Chain {
 public:
  struct State {
    ChainLayout layout;
    WindowLoop loop;
    Staging expand_staging;
    Staging project_staging;
    Finisher expand_finisher;
    Finisher window_finisher;
    Finisher project_finisher;
    WorkerScratch staged;
    WorkerScratch rings;
    WorkerScratch band;
    /// For a mean: the offset of the sums in scratch memory, by [image][strip][block][lane].
    size_t sums_offset;
  };

  Chain(const sdk::Node& step, const sdk::Environment& environment)
      : Chain(Wiring(step), environment) {}

  State resize(sdk::ResizeContext& context) const;
  void run(sdk::RunContext& context, const State& state) const;

 private:
  class StripRun;

  /// What a part keeps.
  struct Layer {
    PanelWeights panels;
    PackedFloats taps;
    PackedFloats bias;
    common::Instructions epilogue;
  };

  Chain(const Wiring& wiring, const sdk::Environment& environment);
  Chain(const Wiring& wiring, const ChainParts& parts, const sdk::Environment& environment);

  void average_strips(const sdk::RunContext& context, const State& state) const;

  ChainOutline outline_;
  size_t data_input_;
  Layer expand_;
  Layer window_;
  Layer project_;
};

}  // namespace tenon::bolt
