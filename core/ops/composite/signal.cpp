// The cosine windows and the short-time Fourier transform.
#include <numbers>

#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

/// A scalar input that counts samples.
Term length_input(const Lowering& g, size_t i, int64_t least, std::string_view role) {
  const std::optional<double> number = g.input(i).number();
  if (number && *number < static_cast<double>(least)) {
    invalid("{} is {} but must be {} or more", role, *number, least);
  }
  return g.scalar(g.index_input(i, role), role);
}

/// a0 - a1 * cos(angle) + a2 * cos(2 * angle), where the angle makes one turn over the window.
Op window_op(std::string name, double a0, double a1, double a2) {
  const auto lower = [=](const Lowering& g) {
    const Term size = length_input(g, 0, 0, "the size");
    const Term period = g.attributes().flag("periodic") ? size : size - 1;
    const Term angle = cast(g.range(size), TENON_FLOAT64) * (2 * std::numbers::pi) / period;
    const Term window = a0 - a1 * cos(angle) + a2 * cos(angle * 2);
    return Terms{cast(window, dtype_attribute(g.attributes(), "output_datatype"))};
  };
  return {.name = std::move(name),
          .defaults = {{"output_datatype", DType{TENON_FLOAT32}}, {"periodic", 1}},
          .shaping_inputs = inputs_at(0),
          .lower = lowering(lower)};
}

Terms lower_stft(const Lowering& g) {
  Term signal = g.input(0, Domain::floats, "the signal");
  // PyTorch leaves out the last axis of a real signal.
  if (signal.facts().ranked && signal.facts().rank() == 2) signal = g.unsqueeze(signal, {2});
  signal = g.with_rank(signal, 3, "the signal");
  const Term step = length_input(g, 1, 1, "frame_step");
  Term window = g.with_rank(g.input_like(2, 0, "the window"), 1, "the window");
  Term length = length_input(g, 3, 1, "frame_length");
  if (!length.present()) length = window.present() ? g.dim(window, 0) : g.dim(signal, 1);
  if (window.present() && conflict(known_dim(window, 0), length.facts().integers()->at(0))) {
    invalid("the window has {} values, which is not frame_length", known_dim(window, 0).value());
  }

  const Term count = maximum((g.dim(signal, 1) - length + step) / step, 0);
  const Term samples = g.unsqueeze(g.range(count), {1}) * step + g.range(length);
  Term frames = g.gather(signal, 1, samples);
  if (window.present()) frames = frames * g.reshape(window, {length, 1});
  return {g.op("DFT", {frames, {}, 2}, {{"onesided", g.attributes().integer("onesided")}})};
}

}  // namespace

void add_signal_ops(Ops& ops) {
  ops.push_back(window_op("HannWindow", 0.5, 0.5, 0));
  ops.push_back(window_op("HammingWindow", 25.0 / 46, 21.0 / 46, 0));
  ops.push_back(window_op("BlackmanWindow", 0.42, 0.5, 0.08));
  ops.push_back({.name = "STFT",
                 .inputs = {2, 4},
                 .defaults = {{"onesided", 1}},
                 .shaping_inputs = inputs_at(1, 3),
                 .lower = lowering(lower_stft)});
}

}  // namespace tenon::core
