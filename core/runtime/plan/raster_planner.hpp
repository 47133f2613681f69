// Plans data movement so that as little as possible is moved.
#pragma once

#include "core/runtime/plan/stage_builder.hpp"

namespace tenon::core {

/// A Raster's output is deferred until something needs its elements. Meanwhile other Rasters read
/// through it, and kernels that take strides read its origin.
class RasterPlanner {
 public:
  explicit RasterPlanner(StageBuilder& builder) : builder_(&builder) {}

  /// `regions` are logical, and name the step's inputs.
  void defer(const Step& step, size_t output, Regions regions);

  /// Makes a step's output a view of the slot that `region` names.
  void defer_view(const Step& step, Region region);

  /// Copies such regions to a plain tensor that has its place, and leaves the rest of it as it is.
  void write(const Step& step, const Regions& regions, const Item& target);

  /// Gives a deferred slot its place, by the cheapest way. Does nothing to any other.
  void realise(Slot slot);

  /// A deferred slot as a strided view of its origin, if it is one.
  std::optional<Item> view(Slot slot);

 private:
  /// Stored regions, and the tensors that they name.
  struct Copy {
    std::vector<Item> sources;
    Regions logical;
    Regions stored;
    uint8_t fill_byte = 0;
  };

  /// The same elements, from slots that are not deferred.
  Regions read_through(const Step& step, Regions regions);
  /// The items of the slots that regions name. They then name places in that list.
  std::vector<Item> list_sources(Regions& regions);
  std::optional<Copy> map(std::vector<Item> sources, Regions logical, const Item& target) const;
  /// Sets the target's place, and returns the way that it took.
  std::string_view carry_out(const Step& step, Copy copy, Item& target);
  void nest_sources(Copy& copy, const Item& target);
  tenon_raster_way add_task(const Step& step, const Copy& copy, const Item& target, bool fill);
  std::string_view go_through_plain(const Step& step, std::vector<Item> sources, Regions logical,
                                    uint8_t fill_byte, Item& target);
  Item converted(const Step& step, const Item& source, Format format);
  void note(const Deferred& deferred, std::string_view way);

  StageBuilder* builder_;
};

}  // namespace tenon::core
