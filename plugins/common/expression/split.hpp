// Splits an epilogue into a head that a tile applies in registers, and a general remainder.
#pragma once

#include <tenon/sdk/context.hpp>

#include <functional>

#include "common/expression/activation.hpp"
#include "common/expression/simplify.hpp"

namespace tenon::common {

/// output = remainder(activation(result + bias + residual)), where each part may be absent.
struct SplitEpilogue {
  /// Numbers of the node's inputs, or -1.
  int32_t bias_input = -1;
  int32_t residual_input = -1;
  Activation activation;
  /// For Epilogue; empty if the head does it all.
  Instructions remainder;
};

enum class HeadOperand : uint8_t { bias, residual };

/// Says whether the caller's tiles can read an input of the node in a role.
using HeadFilter = std::function<bool(HeadOperand role, size_t input)>;

/// `epilogue` may be empty.
SplitEpilogue split_epilogue(sdk::Expression epilogue, const HeadFilter& takes);

/// Whether `input`, broadcast to `output`, has that shape's size on `axis` and 1 on the others.
bool varies_only_along(sdk::Dims input, sdk::Dims output, int64_t axis);

}  // namespace tenon::common
