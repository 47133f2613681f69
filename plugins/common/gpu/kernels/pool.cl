// Pool over up to three axes: a work-item to an output. One macro KIND_... names the kind. In each
// int4, x is the innermost axis.

typedef struct {
  int4 input;
  int4 output;
  int4 taps;
  int4 stride;
  int4 dilation;
  int4 pad_begin;
  int4 pad_end;
} Window;

// How many taps of a window that begins at `start` lie before `bound`.
TENON_FUNCTION int4 taps_before(int4 bound, int4 start, Window window) {
  const int4 taps = (bound - start + window.dilation - SPLAT(i32)(1)) / window.dilation;
  return make_int4(max(0, min(taps.x, window.taps.x)), max(0, min(taps.y, window.taps.y)),
                   max(0, min(taps.z, window.taps.z)), 0);
}

TENON_FUNCTION int volume(int4 sizes) {
  return sizes.x * sizes.y * sizes.z;
}

TENON_FUNCTION int4 coordinates(int position, int4 sizes) {
  return make_int4(position % sizes.x, position / sizes.x % sizes.y, position / sizes.x / sizes.y, 0);
}

TENON_FUNCTION int to_column_major(int position, int4 sizes) {
  const int4 at = coordinates(position, sizes);
  return (at.x * sizes.y + at.y) * sizes.z + at.z;
}

KERNEL void pool(INPUT(T, x), OUTPUT(T, y), OUTPUT(i64, indices), Window window, Index count,
                 int channels, int counts_padding, int is_column_major,
                 float power EPILOGUE_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Index index = get_global_id(0);
  if (index >= count) return;
  const Index plane = index / volume(window.output);
  const Index first = plane * volume(window.input);
  const int4 at = coordinates(index % volume(window.output), window.output);
  const int4 start = at * window.stride - window.pad_begin;
  const int4 begin = taps_before(SPLAT(i32)(0), start, window);
  const int4 end = taps_before(window.input, start, window);

#if defined(KIND_max)
  Sum result = LOWEST(T);
  int winner = -1;
#else
  Sum result = 0;
#endif
  for (int k = begin.z; k < end.z; ++k) {
    for (int j = begin.y; j < end.y; ++j) {
      for (int i = begin.x; i < end.x; ++i) {
        const int4 tap = start + make_int4(i, j, k, 0) * window.dilation;
        const int position = (tap.z * window.input.y + tap.y) * window.input.x + tap.x;
        const Sum value = LOAD(T, x, first + position);
#if defined(KIND_max)
        if (winner >= 0 && !IS_HIGHER(value, result)) continue;
        result = value;
        winner = position;
#elif defined(KIND_average)
        result += value;
#else
        result += pow(fabs(value), (Sum)power);
#endif
      }
    }
  }

#if defined(KIND_average)
  const int4 with_padding = taps_before(window.input + window.pad_end, start, window);
  result /= max(volume(counts_padding ? with_padding : end - begin), 1);
#elif defined(KIND_lp)
  result = pow(result, 1 / (Sum)power);
#elif HAS_INDICES
  LOCATE(indices);
  if (winner >= 0 && is_column_major) winner = to_column_major(winner, window.input);
  indices[index] = winner < 0 ? -1 : first + winner;
#endif
  STORE(T, y, index, EPILOGUE(result, index, plane % channels));
}
