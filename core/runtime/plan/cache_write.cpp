// A cache that has room takes the new entries where it lies. One that has not moves to its spare.
#include "core/runtime/plan/cache_write.hpp"

#include "core/ops/movement/update_cache.hpp"
#include "core/raster/algebra.hpp"

namespace tenon::core {
namespace {

Shape with_room(Shape shape, const StateSlots& cache, int64_t room) {
  shape[cache.axis] = room;
  return shape;
}

/// Copies to the spare what the update will replace, so that a run which fails can put it back.
void plan_saving(const Step& step, Item spare, CacheWrite& write, StageBuilder& builder,
                 RasterPlanner& rasters) {
  spare.dims = builder.keep({covered_count(write.saved)});
  write.spare_bytes = spare.byte_size();
  if (write.spare_bytes == 0) return;
  rasters.write(step, write.saved, spare);
  builder.last_task().saves = write.state;
}

}  // namespace

void plan_cache_write(const Step& step, const RuleContext& context, StageBuilder& builder,
                      RasterPlanner& rasters) {
  const size_t state = step.cache.value();
  const StateSlots& cache = builder.program().states[state];
  const CacheUpdate update(context);
  const Facts& result = context.output(0);
  // A branch that starts the cache anew reads some other past.
  const bool is_continued = step.inputs[CacheUpdate::past] == cache.input;
  const int64_t old_room = is_continued ? cache.room_for(update.old_length()) : update.old_length();
  const int64_t room = cache.room_for(update.length());

  // No other step reads the elements of the state.
  Item& past = builder.state(step.inputs[CacheUpdate::past]).item;
  if (is_continued) past.dims = builder.keep(with_room(result.shape, cache, old_room));
  Item store =
      builder.define(cache.store, Facts::of(result.dtype, with_room(result.shape, cache, room)))
          .item;
  CacheWrite write{state, builder.new_base(), builder.keep(result.shape),
                   !is_continued || room != old_room};
  store.place = builder.buffers().add_import(write.spare);

  Regions regions = update.written(room);
  if (write.moves) {
    write.spare_bytes = store.byte_size();
    for (Region& region : update.kept(old_room, room)) regions.push_back(std::move(region));
  } else {
    write.saved = update.replaced(room);
    if (!write.saved.empty()) plan_saving(step, store, write, builder, rasters);
    store.place = past.place;
  }
  builder.settle(cache.store, store.place);
  rasters.write(step, regions, store);
  builder.add_cache_write(std::move(write));

  Region view = update.result(room);
  view.source = cache.store;
  rasters.defer_view(step, std::move(view));
}

}  // namespace tenon::core
