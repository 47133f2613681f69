// Brings an expression into the form that the matchers and the compiler expect.
#pragma once

#include <tenon/sdk/node.hpp>

#include <vector>

namespace tenon::common {

using Instructions = std::vector<tenon_instruction>;

/// The same expression without repeated instructions and without those that the last does not need.
Instructions simplified(sdk::Expression expression);

}  // namespace tenon::common
