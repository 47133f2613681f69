// The gates of LSTM and GRU, a vector of units at a time.
#include "cpu/dense/gates.hpp"

#include "common/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dense/gates.cpp"
#include <hwy/foreach_target.h>

#include "common/gemm/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using namespace common::gemm::HWY_NAMESPACE;

/// Up to a vector of units, from `first` on.
struct Units {
  const GateInputs& gates;
  int64_t first;
  int64_t count = std::min(lanes, gates.size - first);

  HWY_INLINE Vector load(const float* row, int64_t gate = 0) const {
    return load_first(row + gate * gates.size + first, count);
  }

  HWY_INLINE void store(Vector value, float* row) const { store_first(value, row + first, count); }

  HWY_INLINE Vector argument(int64_t gate) const {
    return load(gates.from_input, gate) + load(gates.from_state, gate);
  }

  HWY_INLINE Vector opening(int64_t gate) const { return math::sigmoid(tag, argument(gate)); }
};

HWY_INLINE Vector on_grid(Vector x, const LstmLimits& limits) {
  if (limits.step == 0) return x;
  const Vector step = hn::Set(tag, limits.step);
  return clamp(hn::Round(x / step), limits.least_steps, limits.most_steps) * step;
}

}  // namespace

void lstm_step(const GateInputs& gates, const LstmLimits& limits, float* cell, float* hidden) {
  for (int64_t first = 0; first < gates.size; first += lanes) {
    const Units units{gates, first};
    const Vector added = units.opening(0) * math::tanh(tag, units.argument(3));
    const Vector memory =
        clamp(hn::MulAdd(units.opening(2), units.load(cell), added), -limits.cell, limits.cell);
    units.store(memory, cell);
    units.store(on_grid(units.opening(1) * math::tanh(tag, memory), limits), hidden);
  }
}

void gru_reset(const GateInputs& gates, const float* hidden, float* reset_hidden) {
  for (int64_t first = 0; first < gates.size; first += lanes) {
    const Units units{gates, first};
    units.store(units.opening(1) * units.load(hidden), reset_hidden);
  }
}

void gru_step(const GateInputs& gates, bool is_reset, float* hidden) {
  for (int64_t first = 0; first < gates.size; first += lanes) {
    const Units units{gates, first};
    Vector from_state = units.load(gates.from_state, 2);
    if (!is_reset) from_state *= units.opening(1);
    const Vector candidate = math::tanh(tag, units.load(gates.from_input, 2) + from_state);
    units.store(hn::MulAdd(units.opening(0), units.load(hidden) - candidate, candidate), hidden);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(lstm_step);
HWY_EXPORT(gru_reset);
HWY_EXPORT(gru_step);

void update_lstm(const GateInputs& gates, const LstmLimits& limits, float* cell, float* hidden) {
  TENON_DISPATCH(lstm_step)(gates, limits, cell, hidden);
}

void reset_gru(const GateInputs& gates, const float* hidden, float* reset_hidden) {
  TENON_DISPATCH(gru_reset)(gates, hidden, reset_hidden);
}

void update_gru(const GateInputs& gates, bool is_reset, float* hidden) {
  TENON_DISPATCH(gru_step)(gates, is_reset, hidden);
}

}  // namespace tenon::cpu
#endif
