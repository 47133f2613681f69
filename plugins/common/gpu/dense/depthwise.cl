// A convolution in which each output channel reads one input channel. A work-item makes RUN
// neighbours in a line, which share most of their loads.

// Each input channel has `multiplier` output channels.
KERNEL void depthwise(INPUT(T, x), INPUT(T, weights), Window window, int items, int channels,
                      int multiplier, RESULT_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(weights);
  LOCATE_RESULT;
  const uint item = get_global_id(0);
  if (item >= items) return;
  int4 runs = window.output;
  runs.x = ((uint)runs.x + RUN - 1) / RUN;
  runs.w = runs.x * runs.y * runs.z;
  const uint plane = item / runs.w;
  const int channel = plane % channels;
  const int3 position = position_of(item - plane * runs.w, runs) * make_int3(RUN, 1, 1);
  const int3 corner = position * STRIDES - PADS(window);
  x += (multiplier == 1 ? plane : plane / multiplier) * window.input.w;
  weights += channel * TAPS;

  float sums[RUN] = {0};
  UNROLL_TAPS
  for (int tap = 0; tap < TAPS; ++tap) {
    const float weight = LOAD(T, weights, tap);
    UNROLLED for (int i = 0; i < RUN; ++i) {
      const int3 source = corner + (tap_shift(tap) + make_int3(i * STRIDE_X, 0, 0));
      const float value =
          is_inside(source, window.input) ? LOAD(T, x, pixel_at(source, window.input)) : 0.0f;
      sums[i] = mad(weight, value, sums[i]);
    }
  }

  const int index = plane * window.output.w + pixel_at(position, window.output);
  const int last = window.output.x - 1 - position.x;
  UNROLLED for (int i = 0; i < RUN; ++i) sums[i] = FINISHED(sums[i], index + min(i, last), channel);
  UNROLLED for (int i = 0; i < RUN; ++i) {
    if (i <= last) STORE(Y, y, index + i, sums[i]);
  }
}
