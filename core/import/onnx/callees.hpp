// Finds what a node's op name stands for.
#pragma once

#include "core/import/import.hpp"
#include "core/import/onnx/messages.hpp"

namespace tenon::core::onnx {

/// At most one of these is set.
struct Callee {
  bool is_standard = false;
  const FunctionProto* function = nullptr;
  const Op* custom_op = nullptr;  // a plugin's, or else one of ONNX Runtime's
};

Callee find_callee(const NodeProto& node, const ModelProto& model, const ImportOptions& options);

/// "Relu", or "com.acme::Threshold"
std::string qualified_name(const NodeProto& node);

/// Throws, naming them all, if the main graph, a body or a called function has unsupported ops.
void refuse_unsupported_ops(const ModelProto& model, const ImportOptions& options);

}  // namespace tenon::core::onnx
