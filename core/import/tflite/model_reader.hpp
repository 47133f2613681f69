// Reads a TFLite model into a graph.
#pragma once

#include "core/import/import.hpp"

namespace tenon::core::tflite {

bool is_tflite_file(std::span<const std::byte> bytes);

/// Weights refer to `mapping`, which holds the bytes; if it is null they are copied.
ImportedModel read_model(std::span<const std::byte> bytes, std::shared_ptr<const void> mapping,
                         const ImportOptions& options, Workspace& workspace);

}  // namespace tenon::core::tflite
