// One time step of RNN, GRU and LSTM.
#pragma once

#include "core/ops/composite/lowering.hpp"

namespace tenon::core {

using Activation = std::function<Term(const Term&)>;

/// The activations that a recurrent node's attributes name, direction after direction. `standard`
/// names those of one direction.
std::vector<Activation> read_activations(const Attributes& attributes,
                                         const std::vector<std::string>& standard,
                                         size_t directions);

/// What the steps of one direction share.
struct RecurrentCell {
  Term hidden_size;
  Term recurrence;  // [gates * hidden, hidden]
  Term late_bias;   // a GRU's recurrent bias of the candidate, if the reset gate scales it
  Term peepholes;   // an LSTM's [3 * hidden], if it has them
  std::span<const Activation> activations;
};

/// The nearest point of an LSTM's `hidden_grid`: a step, and the least and the most steps.
Term rounded_to_grid(const Term& x, std::span<const double> grid);

/// Each gets the states, [batch, hidden] with h first, and the input's share of the gates, biases
/// included. It returns the next states.
Terms rnn_step(const Lowering& g, const RecurrentCell& cell, const Terms& states,
               const Term& gates);
Terms gru_step(const Lowering& g, const RecurrentCell& cell, const Terms& states,
               const Term& gates);
Terms lstm_step(const Lowering& g, const RecurrentCell& cell, const Terms& states,
                const Term& gates);

}  // namespace tenon::core
