// The C API's layer between the host and its plugins.
#include <tenon/layer.h>

#include "core/registry/layer.hpp"

void tenon_set_layer(tenon_layer layer) {
  tenon::core::plugin_layer = layer;
}
