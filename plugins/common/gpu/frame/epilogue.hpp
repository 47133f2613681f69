// Splices a node's expression, and the loads of its broadcast inputs, into a kernel's source.
//
// The kernel class sets `takes_epilogue`, and keeps an Epilogue. In `resize`:
//
//   const Splice splice = epilogue_.splice(context, /*channel_axis=*/1);
//   Launch launch(context, Source().append(splice.code()).file("dense/conv.cl"), "conv");
//   launch.input(0).output(0).integer(count);
//   splice.add_arguments(launch);
//
// and in the kernel, whose parameters end with the macro (it brings its own comma):
//
//   KERNEL void conv(INPUT(T, x), OUTPUT(T, y), int count EPILOGUE_PARAMETERS) {
//     STORE(T, y, index, EPILOGUE(sum, index, channel));
//     STORE4(T, y, index, EPILOGUE4(sums, index, channel, channel_step));
//
// `index` is the element's place in output 0 as it lies in memory, in any format, and `channel` is
// its coordinate along the channel axis. EPILOGUE4 is for four neighbours from an index that is a
// multiple of 4, whose channels rise by `channel_step`, 0 or 1. Neither may be used on a padding
// lane. A function that uses them ends with EPILOGUE_PARAMETERS and is passed EPILOGUE_ARGUMENTS.
//
// An input may be plain or have the output's format. One that is a scalar, has a value for each
// channel, or has the output's shape and format costs a load; others cost divisions as well.
#pragma once

#include <optional>

#include "common/gpu/frame/launch.hpp"

namespace tenon::gpu {

/// A broadcast input's strides along the output's axes, as those lie in memory.
std::vector<WalkAxis> walk_of(const sdk::Tensor& input, const sdk::Tensor& output);

/// Whether an input is dense and has one value for each channel. A negative axis counts from the
/// end.
bool is_per_channel(const sdk::Tensor& input, const sdk::Tensor& output, int64_t channel_axis);

/// An expression at one set of shapes.
class Splice {
 public:
  const std::string& code() const { return code_; }
  void add_arguments(Launch& launch) const;

 private:
  friend class Epilogue;

  struct Input {
    size_t number;
    std::vector<WalkAxis> axes;
  };

  std::string code_;
  std::vector<Input> inputs_;
};

/// A node without an expression gives macros that change nothing.
class Epilogue {
 public:
  explicit Epilogue(const sdk::Node& node);
  explicit Epilogue(std::vector<tenon_instruction> instructions);

  /// For a `consider` that offers a format other than plain: asks for the inputs that have the
  /// output's shape in that format too, so that a residual needs no conversion.
  static void share_format(const sdk::Node& node, sdk::Offer& offer);

  /// A negative axis counts from the end. Without one, the macros ignore `channel`.
  Splice splice(const sdk::Operands& operands, std::optional<int64_t> channel_axis = {}) const;

 private:
  std::vector<tenon_instruction> instructions_;
};

}  // namespace tenon::gpu
