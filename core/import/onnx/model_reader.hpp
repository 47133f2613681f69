// Turns a parsed ONNX model into a graph with its ports.
#pragma once

#include "core/import/import.hpp"
#include "core/import/onnx/tensor_reader.hpp"

namespace tenon::core::onnx {

ImportedModel read_model(const ModelProto& model, TensorReader& tensors,
                         const ImportOptions& options, Workspace& workspace);

}  // namespace tenon::core::onnx
