// A plugin's op as the core's.
#pragma once

#include "core/ops/op.hpp"

namespace tenon::core {

Op make_custom_op(const tenon_op& abi, const std::string& plugin);

}  // namespace tenon::core
