// The second half of ConvTranspose: each output element gathers the taps that land on it.

// `taps` is [image, channel, tap, input pixel].
KERNEL void overlap_taps(INPUT(f32, taps), Window window, int count, int channels,
                         RESULT_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(taps);
  LOCATE_RESULT;
  const int index = get_global_id(0);
  if (index >= count) return;
  const uint plane = (uint)index / window.output.w;
  const int3 position = position_of(index - plane * window.output.w, window.output);
  taps += plane * TAPS * window.input.w;
  float sum = 0;
  UNROLL_TAPS
  for (int tap = 0; tap < TAPS; ++tap) {
    const int3 reach = position + PADS(window) - tap_shift(tap);
    const int3 source = reach / STRIDES;
    const int3 rest = reach - source * STRIDES;
    if ((rest.x | rest.y | rest.z) == 0 && is_inside(source, window.input)) {
      sum += taps[tap * window.input.w + pixel_at(source, window.input)];
    }
  }
  const int channel = plane % channels;
  STORE(Y, y, index, FINISHED(sum, index, channel));
}
