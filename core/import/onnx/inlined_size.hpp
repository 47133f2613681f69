// Judges what a model comes to once its functions are inlined, before any of them is.
#pragma once

#include "core/import/import.hpp"
#include "core/import/onnx/messages.hpp"

namespace tenon::core::onnx {

/// Throws if that is past a limit. Each function is measured once.
void check_inlined_size(const ModelProto& model, const ImportOptions& options);

}  // namespace tenon::core::onnx
