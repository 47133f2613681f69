// RNN, SVDF and the LSTMs. Each keeps its state in variables among its inputs.
#include <algorithm>

#include "core/import/tflite/ops/converters.hpp"
#include "core/ops/composite/cells.hpp"

namespace tenon::core::tflite {
namespace {

/// Recurrent layers work with time first.
Order time_first(const Call& call, bool is_time_major) {
  if (call.rank(0) != 3) invalid("its input has {} axes but must have 3", call.rank(0));
  return is_time_major ? Order{0, 1, 2} : Order{1, 0, 2};
}

Term required_weights(const Call& call, size_t i) {
  return product_weights(call, i, 0);
}

/// A variable as [batch, units], for a sequence `x`.
Term state_for(const Call& call, size_t i, const Term& x) {
  return call.reshape(call.real(i), {call.dim(x, 1), -1});
}

Term plus(const Term& sum, const Term& part) {
  return part.present() ? sum + part : sum;
}

/// Two directions' results, side by side or apart.
Operands both_ways(const Call& call, const Terms& results, const Order& order, bool is_merged) {
  if (is_merged) return {{call.concat(results, 2), order}};
  return {{results[0], order}, {results[1], order}};
}

/// The backward direction of a stacked layer reads the auxiliary input in place of the first.
Term backward_input(const Call& call, size_t auxiliary, const Order& order) {
  if (call.has(auxiliary + 1) || call.has(auxiliary + 2)) {
    unsupported("weights for an auxiliary input are not supported");
  }
  return call.real(call.has(auxiliary) ? auxiliary : 0, order);
}

// ---- RNN and SVDF ------------------------------------------------------------------------------

/// The inputs from `first` on are the input's weights, the state's, the bias and the state.
Term run_rnn(const Call& call, const Term& x, size_t first, schema::Activation activation,
             bool backwards) {
  const Term recurrence = required_weights(call, first + 1);
  const Term sums =
      plus(call.matmul(x, required_weights(call, first), true), call.weights(first + 2));
  const auto step = [&](const Lowering& g, const Terms& now) -> Terms {
    const Term next =
        g.compute(activate(g, g.matmul(now[0], recurrence, true) + now[1], activation));
    return {next, next};
  };
  const Terms results = call.scan({state_for(call, first + 3, x)}, {sums}, backwards, step);
  call.update(first + 3, results[0]);
  return results[1];
}

Operands rnn_once(const Call& call) {
  const schema::Activation activation = or_defaults(call.entry().options_as_rnn()).activation();
  return {
      call.squeeze(run_rnn(call, call.unsqueeze(call.real(0), {0}), 1, activation, false), {0})};
}

Operands rnn_sequence(const Call& call) {
  const schema::SequenceRnn& options = or_defaults(call.entry().options_as_sequence_rnn());
  const Order order = time_first(call, options.is_time_major());
  return {{run_rnn(call, call.real(0, order), 1, options.activation(), false), order}};
}

Operands rnn_both_ways(const Call& call) {
  const schema::TwoWayRnn& options = or_defaults(call.entry().options_as_two_way_rnn());
  const Order order = time_first(call, options.is_time_major());
  const Terms results = {
      run_rnn(call, call.real(0, order), 1, options.activation(), false),
      run_rnn(call, backward_input(call, 9, order), 5, options.activation(), true)};
  return both_ways(call, results, order, options.is_merged());
}

/// Each filter weighs the features, and then its own latest results. A unit sums `rank` filters.
Operands svdf(const Call& call) {
  const schema::Svdf& options = or_defaults(call.entry().options_as_svdf());
  const Term features = call.matmul(call.real(0), required_weights(call, 1), true);
  const Term weights_in_time = required_weights(call, 2);
  const Term batch = call.dim(features, 0);
  const Term past = call.reshape(call.real(4), {batch, call.shape(weights_in_time)});
  const Term memory = call.concat({call.slice(past, 2, 1), call.unsqueeze(features, {2})}, 2);
  call.update(4, memory);
  const Term by_unit = call.reshape(memory * weights_in_time,
                                    {batch, -1, call.dim(weights_in_time, 1) * options.rank()});
  const Term sums = call.squeeze(call.reduce("sum", by_unit, 2), {2});
  return {activate(call, plus(sums, call.weights(3)), options.activation())};
}

// ---- LSTM --------------------------------------------------------------------------------------

/// Where one direction's operands are among the inputs.
struct LstmInputs {
  size_t weights;  // the first of 17
  size_t state;    // the output's, and then the cell's
  size_t norms;    // the first of 4, if there are so many inputs
};

class Lstm {
 public:
  template <class Options>
  Lstm(const Call& call, const Options& options, LstmInputs at)
      : call_(&call),
        at_(at),
        activation_(options.activation()),
        cell_clip_(options.cell_clip()),
        projection_clip_(options.projection_clip()) {
    // An integer cell saturates.
    if (const std::optional<Quantisation> cell = call.declared(at.state + 1).quantisation()) {
      const double most = cell->scale() * double{INT16_MAX};
      cell_clip_ = cell_clip_ > 0 ? std::min(cell_clip_, most) : most;
    }
  }

  /// From [time, batch, features] to [time, batch, units].
  Term run(const Term& x, bool backwards) const {
    const Terms states = {state_for(*call_, at_.state, x), state_for(*call_, at_.state + 1, x)};
    const bool is_plain = activation_ == schema::Activation_tanh &&
                          !call_->has(at_.weights + projection) && !call_->has(at_.norms + forget);
    const Terms results =
        is_plain ? as_one_op(x, states, backwards) : step_by_step(x, states, backwards);
    call_->update(at_.state, results[0]);
    call_->update(at_.state + 1, results[1]);
    return results[2];
  }

 private:
  enum Gate : uint8_t { input, forget, candidate, output };
  /// Offsets from the first weight.
  enum Part : uint8_t {
    from_input = 0,
    from_state = 4,
    peepholes = 8,
    biases = 11,
    projection = 15
  };

  /// A layer with no input gate uses 1 - sigmoid(x) of the forget gate's x, which is sigmoid(-x).
  Term parameter(size_t first, Gate gate) const {
    if (gate != input || call_->has(at_.weights + from_input))
      return required_weights(*call_, first + gate);
    return call_->compute(-parameter(first, forget));
  }

  Term weights(Part part, Gate gate) const {
    // The candidate has no peephole.
    return parameter(at_.weights + part - (part == peepholes && gate == output ? 1 : 0), gate);
  }

  bool has_peepholes() const { return call_->has(at_.weights + peepholes + forget); }

  Term joined(Part part, std::initializer_list<Gate> gates) const {
    Terms parts;
    for (const Gate gate : gates) parts.push_back(weights(part, gate));
    return call_->unsqueeze(call_->concat(parts, 0), {0});
  }

  /// An integer layer rounds its output before the next step reads it: the step, and the least and
  /// the most steps.
  std::vector<double> output_grid() const {
    const std::optional<Quantisation> grid = call_->declared(at_.state).quantisation();
    if (!grid) return {};
    const auto zero = static_cast<double>(grid->zero_point());
    return {grid->scale(), INT8_MIN - zero, INT8_MAX - zero};
  }

  /// These two return the last output, the last cell, and all the outputs.
  Terms as_one_op(const Term& x, const Terms& states, bool backwards) const {
    const Lowering& g = *call_;
    const std::initializer_list<Gate> gates = {input, output, forget, candidate};
    const Term bias = joined(biases, gates);
    const Terms operands = {x,
                            joined(from_input, gates),
                            joined(from_state, gates),
                            g.concat({bias, g.fill(bias.dtype(), 0, {g.shape(bias)})}, 1),
                            Term(),
                            g.unsqueeze(states[0], {0}),
                            g.unsqueeze(states[1], {0}),
                            has_peepholes() ? joined(peepholes, {input, output, forget}) : Term()};
    Values inputs;
    for (const Term& operand : operands) inputs.push_back(operand.value());
    Attributes attributes = {{"direction", backwards ? "reverse" : "forward"}};
    if (cell_clip_ > 0) attributes.set({"cell_clip", cell_clip_});
    if (!output_grid().empty()) attributes.set({"hidden_grid", output_grid()});
    const Values results = g.builder().add_many("LSTM", inputs, attributes, 3);
    return {results[1], results[2], g.squeeze(results[0], {1})};
  }

  struct GateWeights {
    Term recurrence;
    Term peephole;
    Term norm;
    Term bias;
  };

  GateWeights gate_weights(Gate gate) const {
    // Negating what is normalised negates the result, so the input gate's factors keep their sign.
    const Gate normed = gate == input && !call_->has(at_.weights + from_input) ? forget : gate;
    return {weights(from_state, gate),
            has_peepholes() && gate != candidate ? weights(peepholes, gate) : Term(),
            call_->weights(at_.norms + normed), weights(biases, gate)};
  }

  static Term gate_sum(const Lowering& g, const GateWeights& gate, const Term& share,
                       const Term& hidden, const Term& cell) {
    Term sum = g.matmul(hidden, gate.recurrence, true) + share;
    if (gate.peephole.present()) sum = sum + gate.peephole * cell;
    if (!gate.norm.present()) return sum + gate.bias;
    return g.op("LayerNormalization", {sum, gate.norm, gate.bias}, {{"epsilon", 1e-8}});
  }

  Terms step_by_step(const Term& x, const Terms& states, bool backwards) const {
    std::vector<GateWeights> gates;
    Terms shares;
    for (const Gate gate : {input, forget, candidate, output}) {
      gates.push_back(gate_weights(gate));
      shares.push_back(call_->matmul(x, weights(from_input, gate), true));
    }
    const Term projector = call_->weights(at_.weights + projection);
    const Term projection_bias = call_->weights(at_.weights + projection + 1);
    const std::vector<double> grid = output_grid();
    return call_->scan(
        states, shares, backwards, [&](const Lowering& g, const Terms& now) -> Terms {
          const auto sum = [&](Gate gate, const Term& cell) {
            return gate_sum(g, gates[gate], now[2 + gate], now[0], cell);
          };
          const Term added =
              sigmoid(sum(input, now[1])) * activate(g, sum(candidate, now[1]), activation_);
          const Term cell =
              g.compute(within(sigmoid(sum(forget, now[1])) * now[1] + added, cell_clip_));
          Term hidden = sigmoid(sum(output, cell)) * activate(g, cell, activation_);
          if (projector.present())
            hidden =
                within(plus(g.matmul(hidden, projector, true), projection_bias), projection_clip_);
          hidden = g.compute(grid.empty() ? hidden : rounded_to_grid(hidden, grid));
          return {hidden, cell, hidden};
        });
  }

  static Term within(const Term& x, double limit) {
    return limit > 0 ? clamp(x, -limit, limit) : x;
  }

  const Call* call_;
  LstmInputs at_;
  schema::Activation activation_;
  double cell_clip_;
  double projection_clip_;
};

constexpr LstmInputs one_way_inputs = {1, 18, 20};

Operands lstm_once(const Call& call) {
  const schema::Lstm& options = or_defaults(call.entry().options_as_lstm());
  if (options.is_basic()) unsupported("the basic kernel is not supported");
  const Lstm layer(call, options, one_way_inputs);
  if (call.rank(0) == 3) return {layer.run(call.real(0), false)};
  return {call.squeeze(layer.run(call.unsqueeze(call.real(0), {0}), false), {0})};
}

Operands lstm_sequence(const Call& call) {
  const schema::SequenceLstm& options = or_defaults(call.entry().options_as_sequence_lstm());
  if (options.is_diagonal()) unsupported("diagonal recurrent weights are not supported");
  const Order order = time_first(call, options.is_time_major());
  return {{Lstm(call, options, one_way_inputs).run(call.real(0, order), false), order}};
}

Operands lstm_both_ways(const Call& call) {
  const schema::TwoWayLstm& options = or_defaults(call.entry().options_as_two_way_lstm());
  const Order order = time_first(call, options.is_time_major());
  const size_t no_norms = call.operands().size();
  const Terms results = {
      Lstm(call, options, {1, 35, no_norms}).run(call.real(0, order), false),
      Lstm(call, options, {18, 37, no_norms}).run(backward_input(call, 39, order), true)};
  return both_ways(call, results, order, options.is_merged());
}

}  // namespace

void add_recurrent_layers(Converters& table) {
  table["BIDIRECTIONAL_SEQUENCE_LSTM"] = lstm_both_ways;
  table["BIDIRECTIONAL_SEQUENCE_RNN"] = rnn_both_ways;
  table["LSTM"] = lstm_once;
  table["RNN"] = rnn_once;
  table["SVDF"] = svdf;
  table["UNIDIRECTIONAL_SEQUENCE_LSTM"] = lstm_sequence;
  table["UNIDIRECTIONAL_SEQUENCE_RNN"] = rnn_sequence;
}

}  // namespace tenon::core::tflite
