// The memory of one stage while it is planned: what lies inside what, when it is needed, and in the
// end where it goes.
#pragma once

#include "core/runtime/plan/stage.hpp"

namespace tenon::core {

struct Place {
  bool operator==(const Place&) const = default;

  size_t buffer = 0;
  size_t offset = 0;  // in bytes
};

class Buffers {
 public:
  void reserve(size_t count) { buffers_.reserve(count); }

  /// Memory that the stage may put where it likes.
  Place add_free(size_t bytes, const Device* device);
  Place add_fixed(const std::byte* address);
  Place add_import(Base base);
  /// A place that an outline has laid out. It may be used only by the step that borrows it.
  Place borrow(const Buffers& outline, Place place);

  /// The same place, in the outermost buffer that holds it.
  Place outermost(Place place) const;
  bool is_free(Place place) const { return root(place).is_in_arena(); }
  bool is_borrowed(Place place) const { return root(place).is_borrowed; }
  /// Whether these bytes are the whole of a free buffer.
  bool is_whole_and_free(Place place, size_t bytes) const;

  /// Notes that a task reads or writes it.
  void touch(Place place, size_t task);
  /// Notes that its elements may be read by steps up to this one.
  void keep_until(Place place, size_t step);
  size_t kept_until(Place place) const { return root(place).kept_until; }

  /// Puts a whole free buffer inside another, so that whatever writes it writes there.
  void nest(Place inner, Place outer);
  /// Takes a free buffer out of the arena and returns its size.
  size_t move_to(Place place, Base base);

  using Sizes = std::array<size_t, most_spaces>;
  /// Gives offsets from `floors` up to the buffers in the arenas, and returns the arenas' sizes.
  Sizes lay_out(const Sizes& floors);
  /// After lay_out.
  void locate(Place place, PlannedTensor& planned) const;

 private:
  static constexpr size_t none = SIZE_MAX;

  struct Buffer {
    bool is_in_arena() const {
      return base >= first_arena_base && base < first_own_base && !is_borrowed;
    }

    Base base;
    size_t bytes = 0;
    const std::byte* address = nullptr;
    size_t parent = none;
    size_t offset = 0;  // in its parent, or else from its base
    size_t first_task = none;
    size_t last_task = 0;
    size_t kept_until = 0;
    bool is_borrowed = false;
  };

  using Neighbours = boost::container::small_vector<size_t, 12>;

  Place add(Buffer buffer);
  const Buffer& root(Place place) const { return buffers_[outermost(place).buffer]; }
  Buffer& root(Place place) { return buffers_[outermost(place).buffer]; }
  std::optional<std::vector<Neighbours>> find_contemporaries(const std::vector<size_t>& used) const;
  Sizes lay_out_in_turn(const std::vector<size_t>& used, Sizes sizes);

  mutable std::vector<Buffer> buffers_;  // `outermost` shortens the ways from child to parent
  size_t free_bytes_ = 0;                // of all that add_free has made
};

}  // namespace tenon::core
