// The kinds of Reduce.
#pragma once

#include <cstdint>

namespace tenon::cpu {

enum class ReduceKind : uint8_t { sum, mean, max, min, prod, sum_square, l1, l2, log_sum_exp };

}  // namespace tenon::cpu
