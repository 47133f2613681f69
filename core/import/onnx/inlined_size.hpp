// Judges what a model comes to once its functions are inlined, before any of them is.
#pragma once

#include "core/import/import.hpp"
#include "core/import/onnx/messages.hpp"

namespace tenon::core::onnx {

/// Throws if that is past a limit. Functions that each call the next one twice let a small file
/// expand without end, but are measured in time that is linear in the file.
void check_inlined_size(const ModelProto& model, const ImportOptions& options);

}  // namespace tenon::core::onnx
