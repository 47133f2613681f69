// Rounds floats to uint8 by their own range, as DynamicQuantizeLinear does.
#pragma once

#include <tenon/sdk/context.hpp>

#include "common/integer/coding.hpp"

namespace tenon::common::integer {

/// For input 0 at one size.
class DynamicRounding {
 public:
  explicit DynamicRounding(sdk::ResizeContext& context);

  /// Returns what the bytes stand for.
  Coding run(sdk::RunContext& context, uint8_t* bytes) const;

  static double nanoseconds(double count);

 private:
  int64_t count_;
  size_t tasks_;
  size_t intervals_;  ///< in the scratch memory, one for each task
};

}  // namespace tenon::common::integer
