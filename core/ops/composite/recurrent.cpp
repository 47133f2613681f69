// RNN, GRU and LSTM: their rules, and the Scan of a cell that each direction lowers to.
#include "core/ops/composite/cells.hpp"
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

enum Input : uint8_t {
  x_input,
  w_input,
  r_input,
  bias_input,
  lengths_input,
  h_input,
  c_input,
  peephole_input
};

struct Family {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  Terms (*step)(const Lowering&, const RecurrentCell&, const Terms&, const Term&);
};

/// For each direction, whether it runs backwards.
std::vector<bool> read_directions(const Attributes& attributes) {
  const size_t choice = attributes.choice("direction", {"forward", "reverse", "bidirectional"});
  return choice == 2 ? std::vector{false, true} : std::vector{choice == 1};
}

bool is_batch_first(const Attributes& attributes) {
  const int64_t layout = attributes.integer("layout");
  if (layout != 0 && layout != 1) invalid("attribute \"layout\" is {} but must be 0 or 1", layout);
  return layout == 1;
}

// ---- Rules -------------------------------------------------------------------------------------

/// Without those of an epilogue.
bool has_own_input(const RuleContext& context, size_t i) {
  return i < context.node().op->inputs.most && context.has_input(i);
}

void recurrent_types(const Family& family, RuleContext& context) {
  context.require_float(x_input);
  for (const size_t i : {w_input, r_input, bias_input, h_input, c_input, peephole_input}) {
    if (has_own_input(context, i)) context.require_same_dtype({x_input, i});
  }
  context.require_dtype(lengths_input, {TENON_INT32});
  const Attributes& attributes = context.attributes();
  read_activations(attributes, family.activations, read_directions(attributes).size());
  for (const char* name : {"clip", "cell_clip"}) {
    if (!attributes.has(name) || attributes.real(name) >= 0) continue;
    invalid("attribute \"{}\" is {} but must not be negative", name, attributes.real(name));
  }
  const std::vector<double>& grid = attributes.reals("hidden_grid");
  if (!grid.empty() && !(grid.size() == 3 && grid[0] > 0 && grid[1] <= grid[2])) {
    invalid("attribute \"hidden_grid\" must be a step above 0, and the least and the most steps");
  }
}

/// Three dimensions, of which nothing is known if the rank is not.
Shape cube(const RuleContext& context, size_t i, std::string_view role) {
  if (context.input(i).ranked) return context.shape(i, 3, role);
  return {Dim::unknown(), Dim::unknown(), Dim::unknown()};
}

void recurrent_shapes(const Family& family, RuleContext& context) {
  const Attributes& attributes = context.attributes();
  const bool batch_first = is_batch_first(attributes);
  const Dim directions = std::ssize(read_directions(attributes));
  const Shape x = cube(context, x_input, "X");
  const Dim length = x[batch_first ? 1 : 0];
  const Dim batch = x[batch_first ? 0 : 1];
  const Dim hidden = attributes.has("hidden_size") ? count_attribute(attributes, "hidden_size")
                                                   : cube(context, r_input, "R")[2];
  const Shape state =
      batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  const auto require = [&](size_t i, const Shape& shape, std::string_view role) {
    if (has_own_input(context, i)) require_shape(context.input(i), shape, role);
  };
  require(w_input, {directions, hidden * family.gates, x[2]}, "W");
  require(r_input, {directions, hidden * family.gates, hidden}, "R");
  require(bias_input, {directions, hidden * family.gates * 2}, "B");
  require(lengths_input, {batch}, "sequence_lens");
  require(h_input, state, "initial_h");
  require(c_input, state, "initial_c");
  require(peephole_input, {directions, hidden * 3}, "P");
  context.set_shape(0, batch_first ? Shape{batch, length, directions, hidden}
                                   : Shape{length, directions, batch, hidden});
  for (const size_t i : {1, 2}) context.set_shape(i, state);
}

double recurrent_flops(RuleContext& context) {
  const Dim weights = product(context.shape(w_input)) + product(context.shape(r_input));
  return 2 * static_cast<double>(product(context.shape(x_input), 0, 2).value()) *
         static_cast<double>(weights.value());
}

// ---- Lowering ----------------------------------------------------------------------------------

/// One direction's part of a weight or an initial state, which may be omitted.
Term part(const Lowering& g, size_t i, size_t rank, int64_t direction, int64_t axis = 0) {
  if (!g.input(i).present()) return {};
  const Term all = g.with_rank(g.input(i), rank, "an input");
  return g.compute(widen(g.at(all, axis, direction)));
}

/// The input's share of the gates at all times, in one product. It takes in the recurrent biases
/// too, but for one that it leaves in the cell.
Term project_input(const Lowering& g, const Term& x, int64_t direction, RecurrentCell& cell) {
  const Term projected = g.matmul(x, part(g, w_input, 3, direction), true);
  const Term biases = part(g, bias_input, 2, direction);
  if (!biases.present()) return projected;
  const Term width = g.dim(projected, 2);
  Term recurrent = g.slice(biases, 0, width);
  if (g.attributes().has("linear_before_reset") && g.attributes().flag("linear_before_reset")) {
    cell.late_bias = g.slice(recurrent, 0, cell.hidden_size * 2);
    recurrent = select(g.range(width) < cell.hidden_size * 2, recurrent, 0);
  }
  return projected + g.compute(g.slice(biases, 0, 0, width) + recurrent);
}

/// Returns the last states, then h at all times. `x` is [length, batch, features].
///
/// Outside its sequence's length a step keeps the states and gives zeros, so a backward direction
/// starts at each sequence's own end.
Terms run_direction(const Lowering& g, const Family& family, const Term& x, int64_t direction,
                    bool backwards, std::span<const Activation> activations) {
  RecurrentCell cell{.recurrence = part(g, r_input, 3, direction),
                     .peepholes = part(g, peephole_input, 2, direction),
                     .activations = activations};
  cell.hidden_size = g.dim(cell.recurrence, 1);
  Terms initial;
  for (size_t i = 0; i < family.states; ++i) {
    const Term given = part(g, h_input + i, 3, direction, is_batch_first(g.attributes()) ? 1 : 0);
    const Terms shape = {g.dim(x, 1), cell.hidden_size};
    initial.push_back(given.present() ? g.reshape(given, shape) : g.fill(x.dtype(), 0, shape));
  }
  Terms sequences = {project_input(g, x, direction, cell)};
  const Term lengths = g.with_shape(g.index_input(lengths_input, "sequence_lens"),
                                    {known_dim(x, 1)}, "sequence_lens");
  if (lengths.present()) {
    sequences.push_back(g.positions(x, 0) < g.along(g.below(lengths, g.dim(x, 0) + 1), x, 1));
  }

  Terms results =
      g.scan(initial, sequences, backwards, [&](const Lowering& body, const Terms& inputs) {
        Terms next = family.step(body, cell, inputs, inputs[family.states]);
        const Term h = next[0] = body.compute(next[0]);
        for (size_t i = 0; i < family.states && lengths.present(); ++i) {
          next[i] = select(inputs.back(), next[i], inputs[i]);
        }
        next.push_back(lengths.present() ? select(inputs.back(), h, 0) : h);
        return next;
      });
  results.back() = g.reshape(results.back(), {g.shape(x, 0, 2), cell.hidden_size});
  return results;
}

Terms lower_recurrent(const Family& family, const Lowering& g) {
  const bool batch_first = is_batch_first(g.attributes());
  const std::vector<bool> backwards = read_directions(g.attributes());
  const std::vector<Activation> activations =
      read_activations(g.attributes(), family.activations, backwards.size());
  const Term input = g.with_rank(g.input(x_input), 3, "X");
  const Term x = g.transpose(widen(input), batch_first ? Dims{1, 0, 2} : Dims{0, 1, 2});

  std::vector<Terms> by_output(family.states + 1);
  const size_t count = family.activations.size();
  for (size_t d = 0; d < backwards.size(); ++d) {
    const Terms results = run_direction(g, family, x, static_cast<int64_t>(d), backwards[d],
                                        std::span(activations).subspan(d * count, count));
    by_output[0].push_back(results.back());
    for (size_t i = 0; i < family.states; ++i) by_output[i + 1].push_back(results[i]);
  }
  const Term y = g.stack(by_output[0], 1);
  Terms outputs = {cast(batch_first ? g.transpose(y, {2, 0, 1, 3}) : y, input.dtype())};
  for (size_t i = 1; i < by_output.size(); ++i) {
    outputs.push_back(cast(g.stack(by_output[i], batch_first ? 1 : 0), input.dtype()));
  }
  return outputs;
}

Op recurrent_op(std::string name, const Family& family, Attributes defaults) {
  defaults.set({"direction", "forward"});
  defaults.set({"layout", 0});
  return {.name = std::move(name),
          .inputs = {3, family.states == 2 ? size_t{peephole_input + 1} : h_input + 1},
          .outputs = {0, family.states + 1},
          .defaults = std::move(defaults),
          .other_attributes = {"activation_alpha", "activation_beta", "activations", "clip",
                               "hidden_size"},
          .takes_unranked = true,
          .types = [family](RuleContext& context) { recurrent_types(family, context); },
          .shapes = [family](RuleContext& context) { recurrent_shapes(family, context); },
          .lower = lowering([family](const Lowering& g) { return lower_recurrent(family, g); }),
          .flops = recurrent_flops};
}

}  // namespace

void add_recurrent_ops(Ops& ops) {
  ops.push_back(recurrent_op("RNN", {1, 1, {"Tanh"}, rnn_step}, {}));
  ops.push_back(
      recurrent_op("GRU", {3, 1, {"Sigmoid", "Tanh"}, gru_step}, {{"linear_before_reset", 0}}));
  ops.push_back(
      recurrent_op("LSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}, {{"input_forget", 0}}));
  for (const char* name : {"cell_clip", "hidden_grid"})
    ops.back().other_attributes.emplace_back(name);
}

}  // namespace tenon::core
