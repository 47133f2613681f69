// Lists ONNX's ops, and which of them need more than a node of the same name.
#include "core/import/onnx/standard_ops.hpp"

#include <algorithm>
#include <array>

#include "core/import/onnx/conversions.hpp"
#include "core/import/onnx/tensor_reader.hpp"
#include "core/ops/op.hpp"

namespace tenon::core::onnx {
namespace {

// clang-format off
constexpr auto names = std::to_array<std::string_view>({
    "Abs", "Acos", "Acosh", "Add", "AffineGrid", "And", "ArgMax", "ArgMin", "Asin", "Asinh", "Atan",
    "Atanh", "Attention", "AveragePool", "BatchNormalization", "Bernoulli", "BitCast", "BitShift",
    "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "BlackmanWindow", "Cast", "CastLike",
    "CausalConvWithState", "Ceil", "Celu", "CenterCropPad", "Clip", "Col2Im", "Compress", "Concat",
    "ConcatFromSequence", "Constant", "ConstantOfShape", "Conv", "ConvInteger", "ConvTranspose",
    "Cos", "Cosh", "CumProd", "CumSum", "DFT", "DeformConv", "DepthToSpace", "DequantizeLinear",
    "Det", "Div", "Dropout", "DynamicQuantizeLinear", "Einsum", "Elu", "Equal", "Erf", "Exp",
    "Expand", "EyeLike", "Flatten", "Floor", "GRU", "Gather", "GatherElements", "GatherND", "Gelu",
    "Gemm", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "Greater", "GreaterOrEqual",
    "GridSample", "GroupNormalization", "HammingWindow", "HannWindow", "HardSigmoid", "HardSwish",
    "Hardmax", "Identity", "If", "ImageDecoder", "InstanceNormalization", "IsInf", "IsNaN", "LRN",
    "LSTM", "LayerNormalization", "LeakyRelu", "Less", "LessOrEqual", "LinearAttention", "Log",
    "LogSoftmax", "Loop", "LpNormalization", "LpPool", "MatMul", "MatMulInteger", "Max", "MaxPool",
    "MaxRoiPool", "MaxUnpool", "Mean", "MeanVarianceNormalization", "MelWeightMatrix", "Min",
    "Mish", "Mod", "Mul", "Multinomial", "Neg", "NegativeLogLikelihoodLoss", "NonMaxSuppression",
    "NonZero", "Not", "OneHot", "Optional", "OptionalGetElement", "OptionalHasElement", "Or",
    "PRelu", "Pad", "Pow", "QLinearConv", "QLinearMatMul", "QuantizeLinear", "RMSNormalization",
    "RNN", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Range",
    "Reciprocal", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
    "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare", "RegexFullMatch",
    "Relu", "Reshape", "Resize", "ReverseSequence", "RoiAlign", "RotaryEmbedding", "Round", "STFT",
    "Scan", "Scatter", "ScatterElements", "ScatterND", "Selu", "SequenceAt", "SequenceConstruct",
    "SequenceEmpty", "SequenceErase", "SequenceInsert", "SequenceLength", "SequenceMap", "Shape",
    "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Size", "Slice", "Softmax",
    "SoftmaxCrossEntropyLoss", "Softplus", "Softsign", "SpaceToDepth", "Split", "SplitToSequence",
    "Sqrt", "Squeeze", "StringConcat", "StringNormalizer", "StringSplit", "Sub", "Sum", "Swish",
    "Tan", "Tanh", "TensorScatter", "TfIdfVectorizer", "ThresholdedRelu", "Tile", "TopK",
    "Transpose", "Trilu", "Unique", "Unsqueeze", "Upsample", "Where", "Xor",
});
// clang-format on
static_assert(std::is_sorted(names.begin(), names.end()));

struct SpecialCase {
  std::string_view op;
  int64_t before_opset;
  Conversion convert;
};

constexpr int64_t always = newest_opset + 1;

constexpr auto special_cases = std::to_array<SpecialCase>({
    {"Add", 7, upgrade_broadcast},
    {"And", 7, upgrade_broadcast},
    {"BatchNormalization", 14, upgrade_batch_normalization},
    {"Clip", 11, upgrade_clip},
    {"Concat", 4, upgrade_concat},
    {"Constant", always, convert_constant},
    {"DFT", 20, upgrade_dft},
    {"Div", 7, upgrade_broadcast},
    {"Dropout", 12, upgrade_dropout},
    {"Equal", 7, upgrade_broadcast},
    {"GRU", 7, upgrade_recurrent},
    {"Gemm", 7, upgrade_broadcast},
    {"Greater", 7, upgrade_broadcast},
    {"GridSample", 20, upgrade_grid_sample},
    {"GroupNormalization", 21, upgrade_group_normalization},
    {"Hardmax", 13, upgrade_softmax},
    {"If", always, convert_if},
    {"LSTM", 7, upgrade_recurrent},
    {"Less", 7, upgrade_broadcast},
    {"LogSoftmax", 13, upgrade_softmax},
    {"Loop", always, convert_loop},
    {"MaxPool", always, convert_max_pool},
    {"MaxUnpool", always, convert_max_unpool},
    {"Mul", 7, upgrade_broadcast},
    {"Optional", always, convert_optional},
    {"Or", 7, upgrade_broadcast},
    {"PRelu", 7, upgrade_prelu},
    {"Pad", 11, upgrade_pad},
    {"Pow", 7, upgrade_broadcast},
    {"RNN", 7, upgrade_recurrent},
    {"ReduceL1", 18, upgrade_axes},
    {"ReduceL2", 18, upgrade_axes},
    {"ReduceLogSum", 18, upgrade_axes},
    {"ReduceLogSumExp", 18, upgrade_axes},
    {"ReduceMax", 18, upgrade_axes},
    {"ReduceMean", 18, upgrade_axes},
    {"ReduceMin", 18, upgrade_axes},
    {"ReduceProd", 18, upgrade_axes},
    {"ReduceSum", 13, upgrade_axes},
    {"ReduceSumSquare", 18, upgrade_axes},
    {"Reshape", 5, upgrade_reshape},
    {"Resize", always, convert_resize},
    {"RoiAlign", 16, upgrade_roi_align},
    {"Scan", always, convert_scan},
    {"Scatter", always, upgrade_scatter},
    {"Selu", 6, upgrade_selu},
    {"SequenceMap", always, convert_sequence_map},
    {"Slice", 10, upgrade_slice},
    {"Softmax", 13, upgrade_softmax},
    {"Split", 18, upgrade_split},
    {"SplitToSequence", always, convert_split_to_sequence},
    {"Squeeze", 13, upgrade_axes},
    {"Sub", 7, upgrade_broadcast},
    {"TopK", 10, upgrade_top_k},
    {"Unsqueeze", 13, upgrade_axes},
    {"Upsample", always, upgrade_upsample},
    {"Xor", 7, upgrade_broadcast},
});

const SpecialCase* find_special_case(std::string_view op, int64_t opset) {
  for (const SpecialCase& special : special_cases) {
    if (special.op == op && opset < special.before_opset) return &special;
  }
  return nullptr;
}

/// The core's ops have a few attributes that ONNX's have not.
void refuse_private_attributes(const Call& call) {
  constexpr auto private_attributes = std::to_array<StringPair>({
      {"Conv", "round_to"},
      {"Gemm", "round_to"},
      {"LSTM", "cell_clip"},
      {"LSTM", "hidden_grid"},
      {"MatMul", "round_to"},
      {"MatMul", "transpose_b"},
      {"MaxUnpool", "indexes_output"},
      {"Optional", "dtype"},
      {"Optional", "sequence"},
      {"Softmax", "log"},
  });
  for (const auto& [op, name] : private_attributes) {
    if (call.op == op && call.attributes.has(name)) {
      unsupported(R"(attribute "{}" is not understood)", name);
    }
  }
}

/// Some of these attributes use 0 for "the default".
void check_named_types(const Attributes& attributes) {
  for (const std::string_view name : {"to", "dtype", "output_dtype", "output_datatype", "precision",
                                      "softmax_precision", "stash_type"}) {
    if (attributes.has(name) && attributes.integer(name) != 0) to_dtype(attributes.integer(name));
  }
}

}  // namespace

bool is_supported(std::string_view standard_op) {
  return std::binary_search(names.begin(), names.end(), standard_op) &&
         (find_builtin_op(standard_op) != nullptr ||
          find_special_case(standard_op, newest_opset) != nullptr);
}

std::string_view refusal_of(std::string_view domain, std::string_view op) {
  if (domain == "ai.onnx.ml") return "classical machine learning is not supported";
  if (domain.starts_with("ai.onnx") && domain.ends_with("training")) {
    return "training is not supported";
  }
  if (!domain.empty()) return "no plugin defines it";
  if (op.starts_with("String") || op == "RegexFullMatch") return "strings are not supported";
  return op == "ImageDecoder" ? "images must be decoded outside the model" : "";
}

Values add_standard_op(Call& call) {
  refuse_private_attributes(call);
  check_named_types(call.attributes);
  // A hint about working in place, which never changed a result.
  if (call.opset < 6) call.attributes.erase("consumed_inputs");
  const SpecialCase* special = find_special_case(call.op, call.opset);
  return special != nullptr ? special->convert(call) : call.add();
}

}  // namespace tenon::core::onnx
