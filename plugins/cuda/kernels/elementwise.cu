// Elementwise: a thread makes WIDTH neighbours of the output, in whatever format it lies.
// elementwise.cpp writes `expression` and the macros that list the operands.

// Where an operand has the elements that those neighbours need.
enum class Spread {
  whole,  // at their own places
  same,   // all at one place
  run,    // side by side
  apart
};

// One step along it passes `span` elements of the output, and `stride` of the operand.
struct BroadcastAxis {
  Divisor span;
  Divisor size;
  long stride;
};

template <int rank>
TENON_FUNCTION Index offset_of(Index index, const List<BroadcastAxis, rank>& axes) {
  Index offset = 0;
  UNROLLED for (int i = 0; i < rank; ++i) {
    const Index steps = divide(index, axes[i].span).quotient;
    offset += divide(steps, axes[i].size).remainder * (Index)axes[i].stride;
  }
  return offset;
}

template <Spread spread, int width, class Element, int rank>
TENON_FUNCTION Pack<Element, width> fetch(const Element* x, const List<BroadcastAxis, rank>& axes,
                                          Index first) {
  if (spread == Spread::whole) return read_pack<width>(x + first);
  Pack<Element, width> pack;
  const Element* start = x + offset_of(first, axes);
  // A view starts anywhere.
  if (spread == Spread::run && (ulong)start % alignof(decltype(pack)) == 0) {
    return read_pack<width>(start);
  }
  UNROLLED for (int i = 0; i < width; ++i) {
    pack.lanes[i] = spread == Spread::apart ? x[offset_of(first + i, axes)]
                                            : start[spread == Spread::run ? i : 0];
  }
  return pack;
}

#define MAKE(width, first)                                        \
  {                                                               \
    FETCH_OPERANDS(width, first)                                  \
    Pack<STORED(T), width> results;                               \
    UNROLLED for (int i = 0; i < width; ++i) {                    \
      STORE(T, results.lanes, i, expression(0 OPERAND_LANES(i))); \
    }                                                             \
    write_pack(y + first, results);                               \
  }

KERNEL void elementwise(OUTPUT(T, y), Index count OPERAND_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(y);
  const Index first = get_global_id(0) * WIDTH;
  if (first + WIDTH <= count) {
    MAKE(WIDTH, first)
  } else if (HAS_TAIL) {
    for (Index index = first; index < count; ++index) MAKE(1, index)
  }
}
