// LSTM and GRU. One product takes all of X through W; each step then takes the state through R.
#include <algorithm>
#include <optional>
#include <vector>

#include "common/cost.hpp"
#include "common/gemm/gemm.hpp"
#include "common/weight_buffer.hpp"
#include "cpu/dense/gates.hpp"
#include "cpu/dense/kernels.hpp"
#include "cpu/dense/scratch.hpp"

namespace tenon::cpu {
namespace {

namespace gemm = common::gemm;

enum Input : uint8_t { x, w, r, bias, sequence_lens, initial_h, initial_c, peepholes };
enum Output : uint8_t { y, y_h, y_c };

/// Some rows of W or R, packed for each direction. It maps dense rows of `depth` floats to them.
class Projection {
 public:
  Projection(const sdk::NodeStore& store, Input input, gemm::Range rows) : rows_(rows) {
    const sdk::Dims dims = store.node().input(input).dims();
    all_rows_ = dims[1];
    depth_ = dims[2];
    for (int64_t direction = 0; direction < dims[0]; ++direction) {
      const int64_t first_row = direction * all_rows_ + rows.begin;
      const auto pack = [&](float* panels) {
        const float* weights = store.node().constant<float>(input).data();
        gemm::pack_right({weights + first_row * depth_, 1, depth_}, depth_, rows.size(), panels);
      };
      panels_.emplace_back(store, sdk::text("input ", int{input}, " from row ", first_row),
                           depth_ * gemm::padded_columns(rows.size()), pack);
    }
  }

  gemm::Gemm plan(int64_t count, size_t threads) const {
    return {{.m = count,
             .n = rows_.size(),
             .k = depth_,
             .a_row_stride = depth_,
             .b_is_packed = true,
             .c_row_stride = all_rows_},
            static_cast<int64_t>(threads)};
  }

  /// `biases`, which may be null, and the rows of `target` cover all rows of the weights.
  void run(const sdk::RunContext& context, const gemm::Gemm& plan, int64_t direction,
           const float* source, const float* biases, float* target) const {
    const gemm::Operands operands{source, panels_[static_cast<size_t>(direction)].data(),
                                  target + rows_.begin,
                                  gemm::Finish{.column_bias = biases}.from(0, rows_.begin)};
    plan.grid().run(context, [&](const gemm::Task& task, int64_t /*worker*/) {
      plan.run(task, operands, nullptr);
    });
  }

 private:
  gemm::Range rows_;
  int64_t all_rows_;
  int64_t depth_;
  std::vector<common::WeightBuffer<float>> panels_;
};

/// The order of the axes in X, Y and the states, which the attribute `layout` picks.
struct Sequences {
  int64_t steps;
  int64_t batch;
  int64_t directions;
  bool batch_first;

  int64_t input_row(int64_t step, int64_t item) const {
    return batch_first ? item * steps + step : step * batch + item;
  }

  int64_t state_row(int64_t direction, int64_t item) const {
    return batch_first ? item * directions + direction : direction * batch + item;
  }

  int64_t output_row(int64_t step, int64_t direction, int64_t item) const {
    return batch_first ? (item * steps + step) * directions + direction
                       : (step * directions + direction) * batch + item;
  }
};

/// Why the kernel leaves a node to the lowering; empty if it does not.
std::string refusal(const sdk::Node& node) {
  const bool is_lstm = node.op() == "LSTM";
  for (const Input input : {w, r}) {
    if (!node.input(input).is_constant() || node.input(input).rank() != 3) {
      return "needs constant weights";
    }
  }
  // The host compares the shapes only once it knows the rank of X, which may be after packing.
  const sdk::Dims w_dims = node.input(w).dims();
  const sdk::Dims r_dims = node.input(r).dims();
  if (w_dims[0] != r_dims[0] || w_dims[1] != r_dims[1] ||
      r_dims[1] != r_dims[2] * (is_lstm ? 4 : 3)) {
    return "the shapes of W and R do not agree";
  }
  if (r_dims[2] == 0) return "has no hidden units";
  // No memory then bounds the steps of X.
  if (w_dims[2] == 0) return "has no input features";
  if (node.has_input(peepholes)) return "takes no peepholes";
  if (node.has_attribute("clip")) return "does not clip";
  if (node.attribute<int64_t>("input_forget", 0) != 0) return "does not couple its gates";
  const auto activations = node.attributes<std::string>("activations");
  for (size_t i = 0; i < activations.size(); ++i) {
    const bool is_gate = i % (is_lstm ? 3 : 2) == 0;
    if (activations[i] != (is_gate ? "Sigmoid" : "Tanh")) return "has only the default activations";
  }
  return {};
}

LstmLimits read_limits(const sdk::Node& node) {
  const float cell = node.attribute<float>("cell_clip", LstmLimits().cell);
  const auto grid = node.attributes<float>("hidden_grid");
  return grid.empty() ? LstmLimits{cell} : LstmLimits{cell, grid[0], grid[1], grid[2]};
}

class Recurrent {
 public:
  static constexpr const char* name = "recurrent";

  struct State {
    Sequences sequences;
    gemm::Gemm input_plan;
    gemm::Gemm state_plan;
    std::optional<gemm::Gemm> candidate_plan;
    ScratchFloats from_input;
    ScratchFloats from_state;
    ScratchFloats hidden;
    ScratchFloats second;  ///< an LSTM's cell, or a GRU's hidden state after its reset
  };

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (const std::string why = refusal(node); !why.empty()) return offer.decline(why);
    offer.will_pack(w);
    offer.will_pack(r);
    const double weights = common::hint_count(node.input(w)) + common::hint_count(node.input(r));
    const auto features = static_cast<double>(node.input(w).dims()[2]);
    const double rows = common::hint_count(node.input(x)) / features;
    offer.set_cost(common::estimate_cost(2 * rows * weights, common::hint_bytes(node),
                                         offer.thread_count(), 0.5));
  }

  Recurrent(const sdk::Node& node, const sdk::Environment& environment)
      : is_lstm_(node.op() == "LSTM"),
        resets_first_(!is_lstm_ && node.attribute<int64_t>("linear_before_reset", 0) == 0),
        is_reversed_(node.attribute<std::string>("direction", "forward") == "reverse"),
        batch_first_(node.attribute<int64_t>("layout", 0) != 0),
        limits_(read_limits(node)),
        size_(node.input(r).dims()[2]),
        width_(node.input(r).dims()[1]),
        input_weights_({node, environment}, w, {0, width_}),
        state_weights_({node, environment}, r, {0, resets_first_ ? 2 * size_ : width_}) {
    if (resets_first_) candidate_weights_ = Projection({node, environment}, r, {2 * size_, width_});
  }

  State resize(sdk::ResizeContext& context) const {
    const sdk::Tensor input = context.input(x);
    const int64_t steps = input.dim(batch_first_ ? 1 : 0);
    const int64_t batch = input.dim(batch_first_ ? 0 : 1);
    const size_t threads = context.thread_count();
    State state{{steps, batch, context.input(w).dim(0), batch_first_},
                input_weights_.plan(steps * batch, threads),
                state_weights_.plan(batch, threads),
                std::nullopt,
                ScratchFloats(context, steps * batch * width_),
                ScratchFloats(context, batch * width_),
                ScratchFloats(context, batch * size_),
                ScratchFloats(context, batch * size_)};
    if (candidate_weights_) state.candidate_plan = candidate_weights_->plan(batch, threads);
    return state;
  }

  void run(sdk::RunContext& context, const State& state) const {
    check_lengths(context, state.sequences);
    for (int64_t direction = 0; direction < state.sequences.directions; ++direction) {
      Sweep(*this, context, state, direction).run();
    }
  }

 private:
  /// One direction of one run.
  class Sweep {
   public:
    Sweep(const Recurrent& layer, const sdk::RunContext& context, const State& state,
          int64_t direction)
        : layer_(layer),
          context_(context),
          state_(state),
          sequences_(state.sequences),
          direction_(direction),
          size_(layer.size_),
          lengths_(optional_input<int32_t>(sequence_lens)),
          hidden_(state.hidden.find(context)),
          second_(state.second.find(context)),
          from_input_(state.from_input.find(context)),
          from_state_(state.from_state.find(context)) {}

    void run() const {
      load_state(initial_h, hidden_);
      if (layer_.is_lstm_) load_state(initial_c, second_);
      if (sequences_.steps != 0) {
        layer_.input_weights_.run(context_, state_.input_plan, direction_,
                                  context_.input(x).data<const float>(), biases(0), from_input_);
      }
      for (int64_t turn = 0; turn < sequences_.steps; ++turn) advance(turn);
      store_state(hidden_, y_h);
      store_state(second_, y_c);
    }

   private:
    template <class T>
    const T* optional_input(Input input) const {
      return context_.has_input(input) ? context_.input(input).data<const T>() : nullptr;
    }

    /// Half 0 goes with W and half 1 with R.
    const float* biases(int64_t half) const {
      const auto* all = optional_input<float>(bias);
      return all == nullptr ? nullptr : all + (2 * direction_ + half) * layer_.width_;
    }

    int64_t length(int64_t item) const {
      return lengths_ == nullptr ? sequences_.steps : lengths_[item];
    }

    /// The step that a sequence takes in a turn. Past its end, that is the turn itself.
    int64_t step_of(int64_t turn, int64_t item) const {
      const bool backwards = (layer_.is_reversed_ || direction_ == 1) && turn < length(item);
      return backwards ? length(item) - 1 - turn : turn;
    }

    GateInputs gates(int64_t turn, int64_t item) const {
      return {from_input_ + sequences_.input_row(step_of(turn, item), item) * layer_.width_,
              from_state_ + item * layer_.width_, size_};
    }

    /// Copies a row of state, or writes zeros if there is none.
    void copy_row(const float* source, float* target) const {
      if (source == nullptr) {
        std::fill_n(target, size_, 0.0F);
      } else {
        std::copy_n(source, size_, target);
      }
    }

    void load_state(Input input, float* rows) const {
      const auto* given = optional_input<float>(input);
      for (int64_t item = 0; item < sequences_.batch; ++item) {
        const int64_t offset = sequences_.state_row(direction_, item) * size_;
        copy_row(given == nullptr ? nullptr : given + offset, rows + item * size_);
      }
    }

    void store_state(const float* rows, Output output) const {
      if (!context_.has_output(output)) return;
      auto* target = context_.output(output).data<float>();
      for (int64_t item = 0; item < sequences_.batch; ++item) {
        copy_row(rows + item * size_, target + sequences_.state_row(direction_, item) * size_);
      }
    }

    void project_state(int64_t turn) const {
      layer_.state_weights_.run(context_, state_.state_plan, direction_, hidden_, biases(1),
                                from_state_);
      if (!layer_.candidate_weights_ || !state_.candidate_plan) return;
      for (int64_t item = 0; item < sequences_.batch; ++item) {
        reset_gru(gates(turn, item), hidden_ + item * size_, second_ + item * size_);
      }
      layer_.candidate_weights_->run(context_, *state_.candidate_plan, direction_, second_,
                                     biases(1), from_state_);
    }

    void advance(int64_t turn) const {
      project_state(turn);
      float* output = context_.has_output(y) ? context_.output(y).data<float>() : nullptr;
      const size_t grain = common::grain_for(2 * static_cast<double>(size_));
      context_.parallel_for(static_cast<size_t>(sequences_.batch), grain,
                            [&](size_t begin, size_t end) {
                              for (size_t item = begin; item < end; ++item) {
                                update(turn, static_cast<int64_t>(item), output);
                              }
                            });
    }

    void update(int64_t turn, int64_t item, float* output) const {
      float* hidden = hidden_ + item * size_;
      const bool is_running = turn < length(item);
      if (is_running && layer_.is_lstm_) {
        update_lstm(gates(turn, item), layer_.limits_, second_ + item * size_, hidden);
      } else if (is_running) {
        update_gru(gates(turn, item), layer_.resets_first_, hidden);
      }
      if (output == nullptr) return;
      const int64_t row = sequences_.output_row(step_of(turn, item), direction_, item);
      copy_row(is_running ? hidden : nullptr, output + row * size_);
    }

    const Recurrent& layer_;
    const sdk::RunContext& context_;
    const State& state_;
    const Sequences& sequences_;
    int64_t direction_;
    int64_t size_;
    const int32_t* lengths_;
    float* hidden_;
    float* second_;
    float* from_input_;
    float* from_state_;
  };

  static void check_lengths(const sdk::RunContext& context, const Sequences& sequences) {
    if (!context.has_input(sequence_lens)) return;
    for (const int32_t length : context.input<int32_t>(sequence_lens)) {
      if (length >= 0 && length <= sequences.steps) continue;
      sdk::fail(TENON_ERROR_INVALID_INPUT, "the length ", length,
                " in sequence_lens is out of range for ", sequences.steps, " steps");
    }
  }

  bool is_lstm_;
  bool resets_first_;
  bool is_reversed_;
  bool batch_first_;
  LstmLimits limits_;
  int64_t size_;   ///< the hidden units
  int64_t width_;  ///< those of all gates together
  Projection input_weights_;
  Projection state_weights_;
  std::optional<Projection> candidate_weights_;
};

}  // namespace

void add_recurrent(sdk::Backend& backend) {
  backend.add_kernel<Recurrent>("LSTM", TENON_FLOAT32);
  backend.add_kernel<Recurrent>("GRU", TENON_FLOAT32);
}

}  // namespace tenon::cpu
