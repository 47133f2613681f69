// Follows an epilogue from the op's result for as long as it is a chain that a library knows.
#include "cuda/dense/fusion.hpp"

#include <algorithm>
#include <utility>

#include "common/gpu/frame/epilogue.hpp"
#include "cuda/dense/octets.hpp"
#include "cuda/frame/device.hpp"

namespace tenon::cuda {
namespace {

/// The instruction that reads a value, if it is read exactly once.
std::optional<int32_t> only_reader(sdk::Expression expression, int32_t value) {
  std::vector<int32_t> readers;
  for (size_t i = 0; i < expression.size(); ++i) {
    for (const int32_t argument : expression[i].arguments) {
      if (argument == value) readers.push_back(static_cast<int32_t>(i));
    }
  }
  return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
}

}  // namespace

Fusion::Fusion(sdk::Expression epilogue, std::optional<size_t> bias,
               std::optional<int64_t> channel_axis)
    : epilogue_(epilogue.begin(), epilogue.end()),
      channel_axis_(channel_axis),
      remaining_bias_(bias) {}

Fusion Fusion::widest(const sdk::Operands& operands, Activation known) const {
  Fusion fusion = *this;
  fusion.bias_ = std::exchange(fusion.remaining_bias_, std::nullopt);
  const auto is_result = [](const tenon_instruction& each) {
    return each.opcode == TENON_OP_RESULT;
  };
  if (std::ranges::count_if(epilogue_, is_result) != 1 || !is_result(epilogue_[0])) return fusion;
  while (const std::optional<int32_t> reader = only_reader(epilogue_, fusion.taken_)) {
    if (!fusion.take(epilogue_[static_cast<size_t>(*reader)], operands, known)) break;
    fusion.taken_ = *reader;
  }
  return fusion;
}

bool Fusion::take(const tenon_instruction& instruction, const sdk::Operands& operands,
                  Activation known) {
  if (activation_ != Activation::none) return false;
  const int32_t other = instruction.arguments[instruction.arguments[0] == taken_ ? 1 : 0];
  if (other < 0) {
    // The library's GELU is the tanh form, which is within 5e-4 of the other.
    const bool is_gelu =
        instruction.opcode == TENON_OP_GELU_TANH ||
        (instruction.opcode == TENON_OP_GELU && is_narrow_float(instruction.dtype));
    if (is_gelu && known == Activation::gelu) activation_ = Activation::gelu;
    return activation_ != Activation::none;
  }
  const tenon_instruction& operand = epilogue_[static_cast<size_t>(other)];
  if (instruction.opcode == TENON_OP_ADD) return take_addend(operand, operands);
  const bool is_relu = known == Activation::relu && instruction.opcode == TENON_OP_MAX &&
                       operand.opcode == TENON_OP_CONSTANT && operand.immediate.real == 0;
  if (is_relu) activation_ = Activation::relu;
  return is_relu;
}

bool Fusion::take_addend(const tenon_instruction& addend, const sdk::Operands& operands) {
  if (addend.opcode != TENON_OP_INPUT) return false;
  const auto number = static_cast<size_t>(addend.immediate.integer);
  const sdk::Tensor input = operands.input(number);
  const sdk::Tensor output = operands.output(0);
  if (!bias_ && channel_axis_ && gpu::is_per_channel(input, output, *channel_axis_)) {
    bias_ = number;
    return true;
  }
  if (residual_ || input.count() != output.count() || input.format() != output.format()) {
    return false;
  }
  residual_ = number;
  return true;
}

std::string Fusion::name() const {
  constexpr const char* activations[] = {"", "+relu", "+gelu"};
  return sdk::text(bias_ ? "+bias" : "", residual_ ? "+residual" : "",
                   activations[static_cast<size_t>(activation_)]);
}

gpu::Launches Fusion::finish(const sdk::ResizeContext& context, bool has_sums) const {
  if (has_sums && !remaining_bias_ && taken_ + 1 >= std::ssize(epilogue_)) return {};
  const sdk::Tensor output = context.output(0);
  // What led to the library's value stays, but nothing reads it.
  std::vector<tenon_instruction> rest = epilogue_;
  rest.resize(std::max<size_t>(rest.size(), 1));
  if (taken_ > 0 || epilogue_.empty()) {
    rest[static_cast<size_t>(taken_)] = {TENON_OP_RESULT, output.dtype(), {-1, -1, -1}, {}};
  }
  const gpu::Splice splice = gpu::Epilogue(std::move(rest)).splice(context, channel_axis_);
  const int64_t channels = channel_axis_ ? output.dim(*channel_axis_) : 1;
  const int64_t width = channels % 4 == 0 ? 4 : 1;

  gpu::Source source = gpu::wide_source();
  source.dtype("T", output.dtype()).define("WIDTH", width).define("HAS_SUMS", has_sums);
  source.define("HAS_BIAS", remaining_bias_.has_value()).append(splice.code());
  gpu::Launch launch(context, source.file("dense/finish.cu", embedded_file), "finish");
  launch.output(0);
  remaining_bias_ ? launch.input(*remaining_bias_) : launch.absent();
  launch.indices({output.count() / width, channels}).over(output.count() / width, 256);
  splice.add_arguments(launch);
  return launch;
}

}  // namespace tenon::cuda
