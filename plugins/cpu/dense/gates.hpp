// The pointwise part of one step of a recurrent layer, for one sequence.
#pragma once

#include <cstdint>

namespace tenon::cpu {

/// A gate's argument is the sum of its parts in `from_input` and `from_state`, which hold `size`
/// floats for each gate, in ONNX's order.
struct GateInputs {
  const float* from_input = nullptr;
  const float* from_state = nullptr;
  int64_t size = 0;
};

/// Gates i, o, f and c.
void update_lstm(const GateInputs& gates, float* cell, float* hidden);

/// Multiplies `hidden` by the reset gate, for a GRU that resets before its third product.
void reset_gru(const GateInputs& gates, const float* hidden, float* reset_hidden);

/// Gates z, r and h. The reset gate scales the state's part of h unless `is_reset` already.
void update_gru(const GateInputs& gates, bool is_reset, float* hidden);

}  // namespace tenon::cpu
