// The transforms around the products of Winograd's F(PATCH x PATCH, 3 x 3), for a PATCH of 2 or 4.
//
// They evaluate at the points 0, 1, -1, (2, -2) and infinity. A spectrum is [point, channel,
// patch], with the patches of all images in one line of `pitch` elements. A work-item transforms
// one patch of one channel. `patches` holds their number across, in an image, and in all.

#define SPAN (PATCH + 2)

// The patch's first output column and row, and its image.
TENON_FUNCTION int3 locate_patch(uint patch, int4 patches) {
  const uint image = patch / patches.y;
  const uint within = patch - image * patches.y;
  return make_int3(within % patches.x * PATCH, within / patches.x * PATCH, image);
}

#ifndef RESULT_PARAMETERS

// In place, on SPAN values that lie `step` apart.
TENON_FUNCTION void evaluate(float* v, int step) {
  const float d0 = v[0], d1 = v[step], d2 = v[2 * step], d3 = v[3 * step];
#if PATCH == 2
  v[0] = d0 - d2;
  v[step] = d1 + d2;
  v[2 * step] = d2 - d1;
  v[3 * step] = d1 - d3;
#else
  const float d4 = v[4 * step], d5 = v[5 * step];
  v[0] = 4 * d0 - 5 * d2 + d4;
  v[step] = (d4 - 4 * d2) + (d3 - 4 * d1);
  v[2 * step] = (d4 - 4 * d2) - (d3 - 4 * d1);
  v[3 * step] = (d4 - d2) + 2 * (d3 - d1);
  v[4 * step] = (d4 - d2) - 2 * (d3 - d1);
  v[5 * step] = 4 * d1 - 5 * d3 + d5;
#endif
}

KERNEL void winograd_input(INPUT(T, x), OUTPUT(f32, spectrum), Window window, int4 patches,
                           int pitch, int channels) {
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(spectrum);
  const uint item = get_global_id(0);
  const uint channel = item / pitch;
  if (channel >= channels) return;
  const int3 patch = locate_patch(min((int)(item - channel * pitch), patches.z - 1), patches);
  x += (patch.z * channels + channel) * window.input.w;
  float v[SPAN * SPAN];
  UNROLLED for (int i = 0; i < SPAN * SPAN; ++i) {
    const int3 source = make_int3(patch.x + i % SPAN, patch.y + i / SPAN, 0) - PADS(window);
    v[i] = is_inside(source, window.input) ? LOAD(T, x, pixel_at(source, window.input)) : 0.0f;
  }
  UNROLLED for (int i = 0; i < SPAN; ++i) evaluate(v + i, SPAN);
  UNROLLED for (int i = 0; i < SPAN; ++i) evaluate(v + i * SPAN, 1);
  UNROLLED for (int i = 0; i < SPAN * SPAN; ++i) spectrum[i * channels * pitch + item] = v[i];
}

#else

// In place, from SPAN values that lie `step` apart to the first PATCH of them.
TENON_FUNCTION void interpolate(float* v, int step) {
  const float even = v[step] + v[2 * step];
  const float odd = v[step] - v[2 * step];
#if PATCH == 2
  v[0] += even;
  v[step] = odd - v[3 * step];
#else
  const float far_even = v[3 * step] + v[4 * step];
  const float far_odd = v[3 * step] - v[4 * step];
  v[0] += even + far_even;
  v[step] = odd + 2 * far_odd;
  v[2 * step] = even + 4 * far_even;
  v[3 * step] = odd + 8 * far_odd + v[5 * step];
#endif
}

KERNEL void winograd_output(INPUT(f32, spectrum), Window window, int4 patches, int pitch,
                            int channels, RESULT_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(spectrum);
  LOCATE_RESULT;
  const uint item = get_global_id(0);
  const int channel = item / pitch;
  if (channel >= channels || item - channel * pitch >= patches.z) return;
  const int3 patch = locate_patch(item - channel * pitch, patches);
  float v[SPAN * SPAN];
  UNROLLED for (int i = 0; i < SPAN * SPAN; ++i) v[i] = spectrum[i * channels * pitch + item];
  UNROLLED for (int i = 0; i < SPAN; ++i) interpolate(v + i, SPAN);
  UNROLLED for (int i = 0; i < PATCH; ++i) interpolate(v + i * SPAN, 1);

  const int plane = (patch.z * channels + channel) * window.output.w;
  float values[PATCH * PATCH];
  UNROLLED for (int i = 0; i < PATCH * PATCH; ++i) {
    const int3 target = make_int3(min(patch.x + i % PATCH, window.output.x - 1),
                                  min(patch.y + i / PATCH, window.output.y - 1), 0);
    const int index = plane + pixel_at(target, window.output);
    values[i] = FINISHED(v[i / PATCH * SPAN + i % PATCH], index, channel);
  }
  UNROLLED for (int i = 0; i < PATCH * PATCH; ++i) {
    const int3 target = make_int3(patch.x + i % PATCH, patch.y + i / PATCH, 0);
    if (is_inside(target, window.output)) {
      STORE(Y, y, plane + pixel_at(target, window.output), values[i]);
    }
  }
}

#endif
