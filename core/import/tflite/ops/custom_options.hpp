// Reads the options of a custom op.
#pragma once

#include "core/graph/attributes.hpp"
#include "core/import/tflite/file.hpp"

namespace tenon::core::tflite {

/// One attribute for each entry of a FlexBuffer map. Options in any other form become the uint8
/// tensor "options".
Attributes custom_attributes(Bytes options);

}  // namespace tenon::core::tflite
