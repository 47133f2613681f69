// A backend for a simulated accelerator, with its own memory (device.hpp) and format (rows.hpp). It
// takes whole partitions of Gemm, Relu and Add on matrices, and compiles each (compiler.hpp).
#include "compiler.hpp"

namespace npu {
namespace {

bool is_matrix(const Operand& value) {
  return !value.is_constant() && value.rank() == 2 && value.dims()[1] > 0;
}

/// A register in one run. A matrix of one row is broadcast.
struct Matrix {
  BFloat16& at(int64_t row, int64_t column) const {
    return elements[(rows == 1 ? 0 : row) * Rows::pitch(width) + column];
  }

  float operator()(int64_t row, int64_t column) const {
    return static_cast<float>(at(row, column));
  }

  BFloat16* elements;
  int64_t rows;
  int64_t width;
};

class Program {
 public:
  static constexpr const char* name = "npu-program";

  /// Asked about each node of the model.
  static std::string objection(const Node& node, const Environment& /*environment*/) {
    if (node.op() != "Gemm" && node.op() != "Relu" && node.op() != "Add") {
      return text("it has no instruction for ", node.op());
    }
    const Operand second = node.input(node.op() == "Add" ? 1 : 0);
    if (!is_matrix(node.input(0)) || !is_matrix(second) || !is_matrix(node.output(0)) ||
        second.dims()[1] != node.input(0).dims()[1]) {
      return "it takes computed matrices of one known width";
    }
    return node.op() == "Gemm" ? gemm_objection(node) : "";
  }

  /// Asked about each partition.
  static void accept(const Node& partition, Offer& offer) {
    if (translate(partition).weight_count == 0) {
      return offer.decline("without a Gemm, the copies would cost more than it saves");
    }
    for (size_t i = 0; i < partition.input_count(); ++i) {
      const bool is_weight = partition.input(i).is_constant();
      offer.set_input_format(i, is_weight ? TENON_FORMAT_PLAIN : offer.format());
      if (is_weight) offer.will_pack(i);
    }
    for (size_t i = 0; i < partition.output_count(); ++i) {
      offer.set_output_format(i, offer.format());
    }
  }

  Program(const Node& partition, const Environment& environment)
      : code_(translate(partition)), weights_(compile_weights(partition, code_, environment)) {}

  /// Of one register, for one set of shapes.
  struct Extent {
    int64_t rows;
    size_t scratch_offset;
  };

  std::vector<Extent> resize(ResizeContext& context) const {
    std::vector<Extent> extents;
    for (const auto& [home, operand, width] : code_.registers) {
      extents.push_back({home == Register::Home::input ? context.input(operand).dim(0) : 0, 0});
    }
    for (const Instruction& instruction : code_.instructions) {
      Extent& extent = extents[instruction.result];
      const int64_t rows = extents[instruction.first].rows;
      extent.rows = rows == 1 ? extents[instruction.second].rows : rows;
      const Register& result = code_.registers[instruction.result];
      if (result.home != Register::Home::scratch) continue;
      const std::array dims{extent.rows, result.width};
      extent.scratch_offset = context.reserve_scratch(Rows::byte_size(TENON_FLOAT32, dims));
    }
    return extents;
  }

  void run(RunContext& context, const std::vector<Extent>& extents) const {
    const auto matrix = [&](size_t index) {
      std::byte* first = locate(context, code_.registers[index], extents[index]);
      return Matrix{reinterpret_cast<BFloat16*>(first), extents[index].rows,
                    code_.registers[index].width};
    };
    for (const Instruction& instruction : code_.instructions) {
      const Matrix a = matrix(instruction.first);
      const Matrix b = matrix(instruction.second);
      const Matrix result = matrix(instruction.result);
      for (int64_t row = 0; row < result.rows; ++row) {
        for (int64_t column = 0; column < result.width; ++column) {
          result.at(row, column) = BFloat16(compute(instruction, a, b, row, column));
        }
      }
    }
  }

 private:
  static std::string gemm_objection(const Node& gemm) {
    if (gemm.attribute<bool>("transA")) return "it cannot transpose A";
    if (!gemm.input(1).is_constant()) return "B must be constant";
    if (!gemm.has_input(2)) return "";
    const Operand bias = gemm.input(2);
    const bool is_row = bias.rank() == 1 && bias.dims()[0] == gemm.output(0).dims()[1];
    return bias.is_constant() && is_row ? "" : "C must be one constant for each column";
  }

  static std::byte* locate(const RunContext& context, const Register& value, const Extent& extent) {
    if (value.home == Register::Home::scratch) {
      return address(context.scratch_memory(), context.scratch_offset() + extent.scratch_offset);
    }
    const Tensor tensor = value.home == Register::Home::input ? context.input(value.operand)
                                                              : context.output(value.operand);
    return address(tensor.memory(), tensor.offset());
  }

  float compute(const Instruction& instruction, const Matrix& a, const Matrix& b, int64_t row,
                int64_t column) const {
    if (instruction.opcode == Instruction::Opcode::relu) return std::max(a(row, column), 0.0F);
    if (instruction.opcode == Instruction::Opcode::add) return a(row, column) + b(row, column);
    const BFloat16* factors = &weights_[instruction.weights] + column * (a.width + 1);
    auto sum = static_cast<float>(factors[a.width]);
    for (int64_t k = 0; k < a.width; ++k) sum += a(row, k) * static_cast<float>(factors[k]);
    return sum;
  }

  Code code_;
  std::vector<BFloat16> weights_;
};

std::string describe_devices() {
  return "a simulated accelerator";
}

}  // namespace
}  // namespace npu

TENON_PLUGIN("npu", "1.0.0", plugin) {
  using namespace npu;
  const Backend backend = plugin.add_device_backend<Device>(
      "npu", {.open = describe_devices, .option_keys = "sram", .precision = TENON_BFLOAT16});
  add_partition_kernel<Program>(backend, TENON_FLOAT32, add_format<Rows>(backend, "rows"));
}
