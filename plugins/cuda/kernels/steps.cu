// The offsets of a region's item in the source and in the target.

struct StepAxis {
  Divisor size;
  long source_stride;
  long target_stride;
};

struct Offsets {
  Index source;
  Index target;
};

// `item` counts in row-major order.
template <int rank>
TENON_FUNCTION Offsets offsets_of(Index item, const List<StepAxis, rank>& axes) {
  Offsets offsets = {0, 0};
  UNROLLED for (int i = rank - 1; i >= 0; --i) {
    const Division at = i == 0 ? Division{0, item} : divide(item, axes[i].size);
    offsets.source += at.remainder * (Index)axes[i].source_stride;
    offsets.target += at.remainder * (Index)axes[i].target_stride;
    item = at.quotient;
  }
  return offsets;
}
