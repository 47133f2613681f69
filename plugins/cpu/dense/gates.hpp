// The pointwise part of one step of a recurrent layer, for one sequence.
#pragma once

#include <cstdint>
#include <limits>

namespace tenon::cpu {

/// A gate's argument is the sum of its parts in `from_input` and `from_state`, which hold `size`
/// floats for each gate, in ONNX's order.
struct GateInputs {
  const float* from_input = nullptr;
  const float* from_state = nullptr;
  int64_t size = 0;
};

/// The attributes `cell_clip` and `hidden_grid`.
struct LstmLimits {
  float cell = std::numeric_limits<float>::infinity();
  float step = 0;  // 0 leaves the hidden state as it is
  float least_steps = 0;
  float most_steps = 0;
};

/// Gates i, o, f and c.
void update_lstm(const GateInputs& gates, const LstmLimits& limits, float* cell, float* hidden);

/// Multiplies `hidden` by the reset gate, for a GRU that resets before its third product.
void reset_gru(const GateInputs& gates, const float* hidden, float* reset_hidden);

/// Gates z, r and h. The reset gate scales the state's part of h unless `is_reset` already.
void update_gru(const GateInputs& gates, bool is_reset, float* hidden);

}  // namespace tenon::cpu
