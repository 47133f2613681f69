// Runs a kernel on guarded copies of its operands, and sees whether it keeps its contract.
#pragma once

#include <functional>

#include "cli/check/layer/space.hpp"

namespace tenon::cli {

enum class Placement : uint8_t {
  margins,  // guard bytes on both sides of each buffer
  flush,    // on the host, nothing can be read or written after a buffer's last byte
  in_place  // with margins, and output 0 over an input that allows it
};

/// What is known of a kernel's calls once it has been resized.
struct CallTerms {
  std::vector<uint32_t> input_flags;
  /// For each input, the strides that `resize` was shown in place of the host's; else empty.
  std::vector<std::vector<int64_t>> strides;
  std::vector<std::byte> zero_points;  // of each output
  size_t scratch_size = 0;
  /// A Raster whose regions leave some of the output to the steps that wrote there before.
  bool writes_part = false;
};

/// Calls the kernel's `run`, and throws if that fails.
using KernelCall = std::function<void(const tenon_run_context&)>;

/// Leaves the results in the context's outputs, and returns whether output 0 was made in place.
/// Throws the kernel's failure, or how it broke its contract.
bool run_guarded(const KernelCall& call, const tenon_run_context& context, const Space& space,
                 const CallTerms& terms, Placement placement);

}  // namespace tenon::cli
