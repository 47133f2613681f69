// Plans the update of a carried cache in the cache's own memory.
#pragma once

#include "core/ops/rule_context.hpp"
#include "core/runtime/plan/raster_planner.hpp"

namespace tenon::core {

/// The step's output is defined already, and becomes a view of that memory.
void plan_cache_write(const Step& step, const RuleContext& context, StageBuilder& builder,
                      RasterPlanner& rasters);

}  // namespace tenon::core
