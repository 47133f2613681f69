// A region: a strided copy from one tensor to another. All data movement is lists of these.
#pragma once

#include <tenon/plugin.h>

#include <boost/container/small_vector.hpp>

#include <vector>

namespace tenon::core {

/// For every index i over the axes:
///   target[target_offset + sum(i * target_stride)] =
///       source[source_offset + sum(i * source_stride)]
///
/// A *logical* region counts elements as if both tensors were plain and dense; a *stored* one
/// counts them as they lie in memory.
struct Region {
  int32_t source = 0;  // an op's input number; in a plan, a slot
  int64_t source_offset = 0;
  int64_t target_offset = 0;
  boost::container::small_vector<tenon_region_axis, 5> axes;
};

/// They never overlap in the target, and what none of them covers is zero.
using Regions = std::vector<Region>;

}  // namespace tenon::core
