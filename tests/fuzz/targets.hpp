// The readers that are fuzzed. Each input is a file just as that reader would be given it.
#pragma once

#include <cstdint>
#include <string_view>

#include "exercise.hpp"

namespace tenon::fuzz {

/// A field of ModelProto that ONNX does not define. Each holds a named TensorProto, which is fed to
/// the input of that name.
inline constexpr uint32_t feed_field = 1000;

/// Returns whether a model ran.
using Target = bool (*)(std::string_view file, const Setting& setting);

/// "onnx", "tflite", "tenon", "cache" or "npy". Null for any other name.
Target find_target(std::string_view name);

/// The cache file that the "cache" target's model writes in this build, on this machine.
const std::string& tuned_cache();

/// The one of settings() with which a fuzzer tries this file.
const Setting& setting_for(std::string_view file);

}  // namespace tenon::fuzz
