// Composes regions, and picks among an alias, writing in place, and the ways of copying.
#include "core/runtime/plan/raster_planner.hpp"

#include <boost/container/small_vector.hpp>
#include <tenon/sdk/tensor.hpp>

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/raster/algebra.hpp"
#include "core/raster/formats.hpp"
#include "core/runtime/plan/border.hpp"
#include "core/runtime/plan/raster_view.hpp"

namespace tenon::core {
namespace {

/// Composing adds at most this many regions, and reads through no more. Each Concat of a value
/// with itself would otherwise double them, and a chain of Concats would gather them all.
constexpr size_t most_composed = 64;

/// By tenon_raster_way.
constexpr std::array<std::string_view, 4> way_names = {"general", "fused", "convert", "blit"};

Layout layout_of(const Item& item) {
  return {*item.dims, item.format};
}

Place advanced(Place place, DType dtype, int64_t elements) {
  return {place.buffer, place.offset + sdk::byte_size(dtype, static_cast<size_t>(elements))};
}

/// Whether a tensor may start this many elements into another.
bool is_aligned(const Item& item, int64_t elements) {
  const size_t bytes = sdk::byte_size(item.dtype, static_cast<size_t>(elements));
  return item.device == nullptr || bytes % item.device->alignment() == 0;
}

}  // namespace

Regions RasterPlanner::read_through(const Step& step, Regions regions) {
  canonicalise(regions);
  Regions composed;
  size_t added = 0;
  for (Region& region : regions) {
    region.source = step.inputs[static_cast<size_t>(region.source)];
    const std::optional<Deferred>& inner = builder_->state(region.source).deferred;
    const bool is_open = inner && inner->regions.size() <= most_composed;
    const auto through = is_open ? compose(region, inner->regions) : std::nullopt;
    if (through && added + through->size() <= most_composed + 1) {
      added += std::max<size_t>(through->size(), 1) - 1;
      composed.insert(composed.end(), through->begin(), through->end());
    } else {
      realise(region.source);
      composed.push_back(std::move(region));
    }
  }
  return composed;
}

void RasterPlanner::defer(const Step& step, size_t output, Regions regions) {
  Regions composed = read_through(step, std::move(regions));
  const Slot slot = step.outputs[output];
  bool reads_borrowed = false;
  for (const Region& region : composed) {
    const Place origin = builder_->state(region.source).item.place;
    builder_->buffers().keep_until(origin, builder_->program().slot(slot).last_read);
    reads_borrowed = reads_borrowed || builder_->buffers().is_borrowed(origin);
  }
  note(builder_->state(slot).deferred.emplace(Deferred{&step, output == 0, std::move(composed)}),
       "composed");
  if (reads_borrowed) realise(slot);
}

void RasterPlanner::defer_view(const Step& step, Region region) {
  Regions regions = {std::move(region)};
  canonicalise(regions);
  builder_->state(step.outputs[0]).deferred = {&step, false, std::move(regions)};
}

void RasterPlanner::write(const Step& step, const Regions& regions, const Item& target) {
  Regions composed = read_through(step, regions);
  // Zeros that no region covers must be made before they can be copied.
  if (covered_count(composed) != covered_count(regions)) {
    for (const Region& region : regions) realise(step.inputs[static_cast<size_t>(region.source)]);
    composed = read_through(step, regions);
  }
  if (composed.empty()) return;
  std::vector<Item> sources = list_sources(composed);
  for (Item& source : sources) source = converted(step, source, TENON_FORMAT_PLAIN);
  const RasterView raster(composed, TENON_RASTER_GENERAL, false);
  builder_->add_task(step, sources, {&target, 1}, raster.get(), 0);
}

std::vector<Item> RasterPlanner::list_sources(Regions& regions) {
  boost::container::small_vector<Slot, 8> slots;
  for (const Region& region : regions) slots.push_back(region.source);
  std::sort(slots.begin(), slots.end());
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
  std::vector<Item> sources;
  for (const Slot slot : slots) sources.push_back(builder_->state(slot).item);
  for (Region& region : regions) {
    const auto found = std::lower_bound(slots.begin(), slots.end(), region.source);
    region.source = static_cast<int32_t>(found - slots.begin());
  }
  return sources;
}

std::optional<Item> RasterPlanner::view(Slot slot) {
  const SlotState& state = builder_->state(slot);
  if (!state.deferred || state.deferred->regions.size() != 1) return std::nullopt;
  const Region& region = state.deferred->regions[0];
  const Item& origin = builder_->state(region.source).item;
  const bool is_plain =
      origin.format == TENON_FORMAT_PLAIN && state.item.format == TENON_FORMAT_PLAIN;
  if (!is_plain || is_contiguous(region)) return std::nullopt;
  const std::optional<Dims> strides = view_strides(region, *state.item.dims);
  if (!strides) return std::nullopt;

  Item item = state.item;
  item.place = advanced(origin.place, item.dtype, region.source_offset);
  item.strides = builder_->keep(to_shape(*strides));
  note(*state.deferred, "alias");
  return item;
}

void RasterPlanner::realise(Slot slot) {
  SlotState& state = builder_->state(slot);
  if (!state.deferred) return;
  const uint8_t fill_byte = take_border(*builder_, state.deferred->regions, state.item);
  Deferred deferred = std::move(*state.deferred);
  const std::vector<Item> sources = list_sources(deferred.regions);
  Item target = state.item;
  std::optional<Copy> copy = map(sources, deferred.regions, target);
  if (copy) copy->fill_byte = fill_byte;
  note(deferred,
       copy ? carry_out(*deferred.step, std::move(*copy), target)
            : go_through_plain(*deferred.step, sources, deferred.regions, fill_byte, target));
  builder_->settle(slot, target.place);
}

std::optional<RasterPlanner::Copy> RasterPlanner::map(std::vector<Item> sources, Regions logical,
                                                      const Item& target) const {
  Regions stored;
  for (const Region& region : logical) {
    const Item& source = sources[static_cast<size_t>(region.source)];
    const std::optional<Regions> pieces = to_stored(region, layout_of(source), layout_of(target));
    if (!pieces) return std::nullopt;
    stored.insert(stored.end(), pieces->begin(), pieces->end());
  }
  return Copy{std::move(sources), std::move(logical), std::move(stored)};
}

std::string_view RasterPlanner::carry_out(const Step& step, Copy copy, Item& target) {
  const bool fill = covered_count(copy.stored) < sdk::stored_count(*target.dims, target.format);
  if (!fill && copy.stored.size() == 1 && is_contiguous(copy.stored[0]) &&
      is_aligned(target, copy.stored[0].source_offset)) {
    const Region& region = copy.stored[0];
    const Item& source = copy.sources[static_cast<size_t>(region.source)];
    target.place = advanced(source.place, target.dtype, region.source_offset);
    if (!builder_->buffers().is_borrowed(target.place)) return "alias";
  }
  target.place = builder_->allocate(target);
  if (!fill) nest_sources(copy, target);
  if (!fill && copy.stored.empty()) return "in-place";
  return way_names.at(static_cast<size_t>(add_task(step, copy, target, fill)));
}

/// Moves into the target each buffer that would be copied whole, and drops its region.
void RasterPlanner::nest_sources(Copy& copy, const Item& target) {
  Buffers& buffers = builder_->buffers();
  std::erase_if(copy.stored, [&](const Region& region) {
    const Item& source = copy.sources[static_cast<size_t>(region.source)];
    const Place from = advanced(source.place, target.dtype, region.source_offset);
    const size_t bytes = sdk::byte_size(target.dtype, static_cast<size_t>(element_count(region)));
    if (!is_contiguous(region) || !is_aligned(target, region.target_offset) ||
        !buffers.is_whole_and_free(from, bytes)) {
      return false;
    }
    buffers.nest(from, advanced(target.place, target.dtype, region.target_offset));
    return true;
  });
}

tenon_raster_way RasterPlanner::add_task(const Step& step, const Copy& copy, const Item& target,
                                         bool fill) {
  std::vector<Layout> layouts;
  for (const Item& source : copy.sources) layouts.push_back(layout_of(source));
  const tenon_raster_way way = classify(copy.logical, copy.stored, layouts, layout_of(target));
  const RasterView raster(copy.stored, way, fill, copy.fill_byte);
  builder_->add_task(step, copy.sources, {&target, 1}, raster.get(), 0);
  return way;
}

std::string_view RasterPlanner::go_through_plain(const Step& step, std::vector<Item> sources,
                                                 Regions logical, uint8_t fill_byte, Item& target) {
  for (Item& source : sources) source = converted(step, source, TENON_FORMAT_PLAIN);
  Item plain = target;
  plain.format = TENON_FORMAT_PLAIN;
  carry_out(step, {std::move(sources), logical, logical, fill_byte}, plain);
  target = converted(step, plain, target.format);
  return way_names[TENON_RASTER_GENERAL];
}

Item RasterPlanner::converted(const Step& step, const Item& source, Format format) {
  if (source.format == format) return source;
  Item target = source;
  target.format = format;
  std::optional<Copy> copy =
      map({source}, {contiguous_region(0, sdk::product(*source.dims))}, target);
  if (!copy) fail(TENON_ERROR_INTERNAL, "a change of format has no regions");
  carry_out(step, std::move(*copy), target);
  return target;
}

void RasterPlanner::note(const Deferred& deferred, std::string_view way) {
  StepNote* note = builder_->note(*deferred.step);
  if (note != nullptr && deferred.is_noted) note->algorithm = way;
}

}  // namespace tenon::core
