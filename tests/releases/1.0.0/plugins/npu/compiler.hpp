// Compiles a partition of a model into the accelerator's instructions and a blob of weights.
#pragma once

#include <algorithm>
#include <map>

#include "device.hpp"
#include "rows.hpp"

namespace npu {

using namespace tenon::sdk;

/// A matrix that the program reads or writes.
struct Register {
  enum class Home : uint8_t { input, output, scratch };

  Home home;
  size_t operand;  // which input or output it is
  int64_t width;
};

struct Instruction {
  enum class Opcode : uint8_t { gemm, relu, add };

  Opcode opcode;
  size_t first;  // these three are registers
  size_t second;
  size_t result;
  size_t weights;  // where a gemm's start: for each column, its factors and then its bias
};

struct Code {
  std::vector<Register> registers;
  std::vector<Instruction> instructions;  // one for each part
  size_t weight_count = 0;
};

inline Code translate(const Node& partition) {
  Code code;
  std::map<size_t, size_t> registers;  // by Operand::id
  const auto register_of = [&](const Operand& value, Register::Home home = Register::Home::scratch,
                               size_t operand = 0) {
    const auto [entry, is_new] = registers.try_emplace(value.id(), code.registers.size());
    if (is_new) code.registers.push_back({home, operand, value.dims()[1]});
    return entry->second;
  };
  for (size_t i = 0; i < partition.input_count(); ++i) {
    const Operand input = partition.input(i);
    if (!input.is_constant()) register_of(input, Register::Home::input, i);
  }
  for (size_t i = 0; i < partition.output_count(); ++i) {
    register_of(partition.output(i), Register::Home::output, i);
  }
  for (size_t i = 0; i < partition.part_count(); ++i) {
    using enum Instruction::Opcode;
    const Node part = partition.part(i);
    const auto opcode = part.op() == "Gemm" ? gemm : (part.op() == "Relu" ? relu : add);
    code.instructions.push_back({opcode, register_of(part.input(0)),
                                 register_of(part.input(opcode == add ? 1 : 0)),
                                 register_of(part.output(0)), code.weight_count});
    if (opcode != gemm) continue;
    code.weight_count +=
        static_cast<size_t>(part.output(0).dims()[1] * (part.input(0).dims()[1] + 1));
  }
  return code;
}

/// Stands for the slow part of a real compiler.
inline void pack_weights(const Node& gemm, BFloat16* target) {
  const auto depth = static_cast<size_t>(gemm.input(0).dims()[1]);
  const auto width = static_cast<size_t>(gemm.output(0).dims()[1]);
  const auto factors = gemm.constant<float>(1);
  const auto biases = gemm.has_input(2) ? gemm.constant<float>(2) : std::span<const float>();
  const auto alpha = gemm.attribute<float>("alpha");
  const auto beta = gemm.attribute<float>("beta");
  const auto is_transposed = gemm.attribute<bool>("transB");
  for (size_t n = 0; n < width; ++n) {
    for (size_t k = 0; k < depth; ++k) {
      *target++ = BFloat16(alpha * factors[is_transposed ? n * depth + k : k * width + n]);
    }
    *target++ = BFloat16(biases.empty() || beta == 0 ? 0.0F : beta * biases[n]);
  }
}

/// Names all that the blob depends on. The host adds the plugin's version and the device.
inline std::string blob_key(const Node& partition) {
  std::string key = "weights";
  for (size_t i = 0; i < partition.part_count(); ++i) {
    const Node part = partition.part(i);
    if (part.op() != "Gemm") continue;
    key += text(" ", part.input(0).dims()[1], ":", part.attribute<int>("transB"));
    for (const char* scale : {"alpha", "beta"}) {
      key += text(":", std::bit_cast<uint32_t>(part.attribute<float>(scale)));
    }
    for (size_t input = 1; part.has_input(input); ++input) {
      const auto bytes = part.constant_bytes(input);
      const std::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      key += text(":", std::hash<std::string_view>()(contents));
    }
  }
  return key;
}

/// From the store if it is there. Declines if the weights do not fit the device.
inline std::vector<BFloat16> compile_weights(const Node& partition, const Code& code,
                                             const Environment& environment) {
  const size_t size = code.weight_count * sizeof(BFloat16);
  if (const size_t sram = environment.device<Device>().sram(); size > sram) {
    fail(TENON_ERROR_UNSUPPORTED, "the weights need ", size, " bytes, and the SRAM has ", sram);
  }
  std::vector<BFloat16> weights(code.weight_count);
  const std::span blob = std::as_writable_bytes(std::span(weights));
  const Store store(environment);
  const std::string key = blob_key(partition);
  if (const auto kept = store.find(key); kept.size() == size) {
    std::copy(kept.begin(), kept.end(), blob.begin());
    return weights;
  }
  environment.log(TENON_LOG_INFO, text("compiling ", partition.part_count(), " nodes"));
  for (size_t i = 0; i < partition.part_count(); ++i) {
    const Instruction& instruction = code.instructions[i];
    if (instruction.opcode != Instruction::Opcode::gemm) continue;
    pack_weights(partition.part(i), &weights[instruction.weights]);
  }
  store.put(key, blob);
  return weights;
}

}  // namespace npu
