// Resize: a work-item to WIDTH outputs, which it sums from the tables of the axes that change. Four
// are neighbours along an axis that does not.
//
// `axes` has at least two of those, innermost last. Each holds its span and size in the output, its
// taps for each position, and where its table starts. `unchanged` walks the others.

typedef struct {
  int offset;  // in the input; -1 where the position lies outside
  float weight;
} Tap;

#if WIDTH == 4
typedef VALUE4(T) Values;
#define SPREAD(number) SPLAT(T)(number)
#define READ(x, i) LOAD4(T, x, i)
#define WRITE(y, i, values) STORE4(T, y, i, EPILOGUE4(values, i, 0, 0))
#else
typedef VALUE(T) Values;
#define SPREAD(number) (Values)(number)
#define READ(x, i) LOAD(T, x, i)
#define WRITE(y, i, values) STORE(T, y, i, EPILOGUE(values, i, 0))
#endif

TENON_FUNCTION const GLOBAL Tap* taps_at(int index, int4 axis, const GLOBAL Tap* taps) {
  return taps + axis.w + axis_offset(index, axis);
}

#if !IS_NEAREST
TENON_FUNCTION Values filter_plane(const GLOBAL STORED(T)* x, int start, const GLOBAL Tap* rows,
                                   int row_count, const GLOBAL Tap* columns, int column_count) {
  Values sum = SPREAD(0);
  for (int j = 0; j < row_count; ++j) {
    for (int i = 0; i < column_count; ++i) {
      // An infinite neighbour of weight zero must not make a NaN.
      const float weight = rows[j].weight * columns[i].weight;
      if (weight == 0) continue;
      sum = sum + SPREAD(weight) * READ(x, start + rows[j].offset + columns[i].offset);
    }
  }
  return sum;
}
#endif

KERNEL void resize(INPUT(T, x), OUTPUT(T, y), WALK(unchanged), const GLOBAL int4* RESTRICT axes,
                   const GLOBAL Tap* RESTRICT taps, int rank, int count,
                   float extrapolation EPILOGUE_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) return;
  const int start = WALK_OFFSET(unchanged, index);

  bool is_outside = false;
  int nearest = start;
  int planes = 1;
  for (int i = 0; i < rank; ++i) {
    const int offset = taps_at(index, axes[i], taps)->offset;
    is_outside |= offset < 0;
    nearest += offset;
    if (i < rank - 2) planes *= axes[i].z;
  }

#if IS_NEAREST
  const Values result = is_outside ? SPREAD(extrapolation) : READ(x, nearest);
#else
  const int4 down = axes[rank - 2];
  const int4 across = axes[rank - 1];
  Values result = SPREAD(is_outside ? extrapolation : 0);
  for (int plane = 0; plane < planes && !is_outside; ++plane) {
    Tap outer = {start, 1};
    for (int i = 0, rest = plane; i < rank - 2; rest /= axes[i].z, ++i) {
      const Tap tap = taps_at(index, axes[i], taps)[rest % axes[i].z];
      outer.offset += tap.offset;
      outer.weight *= tap.weight;
    }
    if (outer.weight == 0) continue;
    const Values sum = filter_plane(x, outer.offset, taps_at(index, down, taps), down.z,
                                    taps_at(index, across, taps), across.z);
    result = result + SPREAD(outer.weight) * sum;
  }
#endif
  WRITE(y, index, result);
}
