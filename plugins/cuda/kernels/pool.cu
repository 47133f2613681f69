// Maximum and average pools in channels-last: a thread to WIDTH channels of one output pixel. The
// window is ROWS by COLUMNS.

struct PoolAxis {
  Divisor output;
  int input;
  int stride;
  int dilation;
  int pad_begin;
  int counted_begin;  // the positions that an average counts
  int counted_end;
};

TENON_FUNCTION int counted_taps(int start, int taps, const PoolAxis& axis) {
  int count = 0;
  for (int i = 0; i < taps; ++i) {
    const int position = start + i * axis.dilation;
    count += position >= axis.counted_begin && position < axis.counted_end;
  }
  return count;
}

KERNEL void pool_channels(INPUT(T, x), OUTPUT(T, y), Index count, Divisor channels, PoolAxis down,
                          PoolAxis across EPILOGUE_PARAMETERS) {
  const Index first = get_global_id(0) * WIDTH;
  const Division pixel = divide(first, channels);
  const Division row = divide(pixel.quotient, across.output);
  const Division image = divide(row.quotient, down.output);
  const int top = image.remainder * down.stride - down.pad_begin;
  const int left = row.remainder * across.stride - across.pad_begin;
  AWAIT_INPUTS();
  if (first >= count) return;
  LOCATE(x);
  LOCATE(y);
  x += image.quotient * down.input * across.input * (Index)channels.value + pixel.remainder;

  Channels padding;
  UNROLLED for (int i = 0; i < WIDTH; ++i) STORE(T, padding.lanes, i, IDENTITY);
  // All the loads of a small window are under way at once.
  constexpr int unrolling = ROWS * COLUMNS <= 16 ? ROWS * COLUMNS : 4;
  Totals totals;
#pragma unroll unrolling
  for (int tap = 0; tap < ROWS * COLUMNS; ++tap) {
    const int j = top + tap / COLUMNS * down.dilation;
    const int i = left + tap % COLUMNS * across.dilation;
    Channels values = padding;
    if ((uint)j < (uint)down.input && (uint)i < (uint)across.input) {
      values = read_pack<WIDTH>(x + ((Index)j * across.input + i) * (Index)channels.value);
    }
    totals.add(values);
  }

  const float terms =
      IS_MAX ? 1 : max(counted_taps(top, ROWS, down) * counted_taps(left, COLUMNS, across), 1);
  Channels results;
  UNROLLED for (int i = 0; i < WIDTH; ++i) {
    STORE(T, results.lanes, i, EPILOGUE(totals.lanes[i] / terms, first + i, pixel.remainder + i));
  }
  write_pack(y + first, results);
}
