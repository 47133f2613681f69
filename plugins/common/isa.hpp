// The instruction set that kernels use: the processor's best, capped by TENON_MAX_ISA.
#pragma once

#include <hwy/targets.h>

#include <cstdint>
#include <string>

namespace tenon::common {

/// The Highway target to run. Throws if TENON_MAX_ISA names no instruction set.
int64_t vector_target();

/// The floats in one vector of that target.
int64_t vector_lanes();

/// The processor's name and the instruction set in use.
std::string describe_processor();

/// Picks the function for vector_target(). Highway's own choice is not used, because capping it
/// would also cap an application that shares libhwy.
const hwy::ChosenTarget& chosen_target();

}  // namespace tenon::common

/// The version of a function exported with HWY_EXPORT that vector_target() runs.
#if HWY_IDE || ((HWY_TARGETS & (HWY_TARGETS - 1)) == 0)
#define TENON_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#else
#define TENON_DISPATCH(function) \
  (*(HWY_DISPATCH_TABLE(function)[::tenon::common::chosen_target().GetIndex()]))
#endif
