// Makes a whole output from one region and the filling around it, as a pad, a slice or a
// permutation does. A thread owns aligned packs of 16 bytes, so each byte is written once and in a
// full access, wherever the region's rows begin. The tensors are in words of dtype W.

constexpr int width = 16 / sizeof(STORED(W));
typedef Pack<STORED(W), width> Words;

struct FrameAxis {
  Divisor extent;
  long begin;
  long size;
  long stride;  // in the source
};

typedef List<FrameAxis, RANK> Frame;

// A place in the source, which exists only for the inside of the region.
struct Place {
  Index offset;
  bool is_inside;
};

TENON_FUNCTION Place advance(Place place, Index coordinate, const FrameAxis& axis) {
  const UnsignedIndex steps = coordinate - (Index)axis.begin;
  return {(Index)(place.offset + steps * (Index)axis.stride),
          place.is_inside && steps < (UnsignedIndex)axis.size};
}

// A row runs along the last axis.
TENON_FUNCTION Place find_row(Index row, const Frame& frame) {
  Place place = {0, true};
  UNROLLED for (int i = RANK - 2; i > 0; --i) {
    const Division at = divide(row, frame[i].extent);
    place = advance(place, at.remainder, frame[i]);
    row = at.quotient;
  }
  return advance(place, row, frame[0]);
}

TENON_FUNCTION Words collect(const STORED(W) * x, Index first, const Frame& frame,
                             STORED(W) filling) {
  const FrameAxis& last = frame[RANK - 1];
  const Division start = divide(first, last.extent);
  const Place row = find_row(start.quotient, frame);
  const Place next_row = find_row(start.quotient + 1, frame);
  Words words;
  UNROLLED for (int i = 0; i < width; ++i) {
#if HAS_SHORT_ROWS
    const Division at = divide(first + i, last.extent);
    const Place place = advance(find_row(at.quotient, frame), at.remainder, last);
#else
    const Index column = start.remainder + i;
    const bool wraps = i > 0 && column >= (Index)last.extent.value;
    const Place place =
        advance(wraps ? next_row : row, wraps ? column - (Index)last.extent.value : column, last);
#endif
    words.lanes[i] = place.is_inside ? x[place.offset] : filling;
  }
  return words;
}

KERNEL void copy_frame(INPUT(W, x), OUTPUT(W, y), Index source_offset, Index count, int fill_byte,
                       Frame frame) {
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Index start = ((Index)blockIdx.x * PACKS * blockDim.x + threadIdx.x) * width;
  const Index step = blockDim.x * width;
  // What lies past the output's end is outside the region too.
  Words packs[PACKS];
  UNROLLED for (int i = 0; i < PACKS; ++i) {
    packs[i] = collect(x + source_offset, start + i * step, frame, REPEAT(W, fill_byte));
  }
  UNROLLED for (int i = 0; i < PACKS; ++i) {
    const Index first = start + i * step;
    if (first + width <= count) {
      write_pack(y + first, packs[i]);
      continue;
    }
    UNROLLED for (int lane = 0; lane < width - 1; ++lane) {
      if (first + lane < count) y[first + lane] = packs[i].lanes[lane];
    }
  }
}
