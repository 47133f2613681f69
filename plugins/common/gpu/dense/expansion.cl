// A pointwise convolution and the depthwise one after it, with nothing in global memory between.
//
// A work-group takes CHANNELS channels of a tile of the output. First each work-item expands up to
// RUN of the input pixels under that tile from DEPTH channels, STEP at a time, and leaves them in
// local memory after `activation`. Then the window slides over those.

#define QUADS (CHANNELS / 4)
// A channel's weights: the pointwise ones, the taps, and the first bias.
#define LINE (DEPTH + TAPS + HAS_FIRST_BIAS)
#define FETCHES ((CHANNELS * LINE + ITEMS - 1) / ITEMS)

// A rectangle of pixels, which are numbered row by row.
typedef struct {
  int left;
  int top;
  int width;
  int height;
} Area;

TENON_FUNCTION int3 place_in(Area area, uint pixel) {
  const uint row = pixel / area.width;
  return make_int3(area.left + pixel - row * area.width, area.top + row, 0);
}

// The part of the input that lies under some outputs.
TENON_FUNCTION Area area_under(Area outputs, Window window) {
  const int3 first = make_int3(outputs.left, outputs.top, 0) * STRIDES - PADS(window);
  const int3 last =
      first + make_int3(outputs.width - 1, outputs.height - 1, 0) * STRIDES + tap_shift(TAPS - 1);
  Area area = {max(first.x, 0), max(first.y, 0), 0, 0};
  area.width = max(min(last.x + 1, window.input.x) - area.left, 0);
  area.height = max(min(last.y + 1, window.input.y) - area.top, 0);
  return area;
}

// Fills `weights` as [LINE, CHANNELS]. Channels past the end repeat the last.
TENON_FUNCTION void stash_weights(LOCAL float* weights, const GLOBAL STORED(T)* pointwise,
                                  const GLOBAL STORED(T)* taps, const GLOBAL STORED(T)* first_bias,
                                  int first, int channels) {
  float values[FETCHES];
  UNROLLED for (int n = 0; n < FETCHES; ++n) {
    const int i = (int)get_local_id(0) + n * ITEMS;
    const int channel = min(first + i / LINE, channels - 1);
    const int k = i % LINE;
    const GLOBAL STORED(T)* source = k < DEPTH          ? pointwise + (channel * DEPTH + k)
                                     : k < DEPTH + TAPS ? taps + (channel * TAPS + k - DEPTH)
                                                        : first_bias + channel;
    values[n] = LOAD(T, source, 0);
  }
  UNROLLED for (int n = 0; n < FETCHES; ++n) {
    const int i = (int)get_local_id(0) + n * ITEMS;
    if (i < CHANNELS * LINE) weights[i % LINE * CHANNELS + i / LINE] = values[n];
  }
}

// Fills `pixels` as [QUADS, ITEMS * RUN].
TENON_FUNCTION void expand(LOCAL float4* pixels, const LOCAL float4* weights,
                           const GLOBAL STORED(T)* x, Area area, int4 size) {
  const int item = get_local_id(0);
  const int count = area.width * area.height;
  if (item >= count) return;
  int offsets[RUN];
  float4 sums[RUN * QUADS];
  UNROLLED for (int r = 0; r < RUN; ++r) {
    offsets[r] = pixel_at(place_in(area, min(item + r * ITEMS, count - 1)), size);
  }
  UNROLLED for (int i = 0; i < RUN * QUADS; ++i) {
    sums[i] = HAS_FIRST_BIAS ? weights[(LINE - 1) * QUADS + i % QUADS] : SPLAT(f32)(0);
  }
  for (int k = 0; k < DEPTH; k += STEP) {
    float values[STEP * RUN];
    UNROLLED for (int i = 0; i < STEP * RUN; ++i) {
      values[i] = LOAD(T, x, (k + i / RUN) * size.w + offsets[i % RUN]);
    }
    UNROLLED for (int j = 0; j < STEP; ++j) {
      UNROLLED for (int i = 0; i < RUN * QUADS; ++i) {
        const float4 value = SPLAT(f32)(values[j * RUN + i / QUADS]);
        sums[i] = mad(value, weights[(k + j) * QUADS + i % QUADS], sums[i]);
      }
    }
  }
  UNROLLED for (int i = 0; i < RUN * QUADS; ++i) {
    pixels[(i % QUADS * RUN + i / QUADS) * ITEMS + item] = make_float4(
        activation(sums[i].x), activation(sums[i].y), activation(sums[i].z), activation(sums[i].w));
  }
}

// Four channels of one output. `taps` lie QUADS apart.
TENON_FUNCTION float4 slide(const LOCAL float4* pixels, const LOCAL float4* taps, Area area,
                            int3 corner) {
  const int4 size = make_int4(area.width, area.height, 1, 0);
  float4 sum = SPLAT(f32)(0);
  UNROLL_TAPS
  for (int tap = 0; tap < TAPS; ++tap) {
    const int3 source = corner - make_int3(area.left, area.top, 0) + tap_shift(tap);
    if (is_inside(source, size)) sum = mad(taps[tap * QUADS], pixels[pixel_at(source, size)], sum);
  }
  return sum;
}

// `tiles` holds a tile's width and height, and their number across and in an image.
KERNEL void FIXED_GROUP(ITEMS)
    expansion(INPUT(T, x), INPUT(T, pointwise), INPUT(T, first_bias), INPUT(T, taps), Window window,
              int4 tiles, int channels, RESULT_PARAMETERS) {
  SHARED float4 weights[LINE * QUADS];
  SHARED float4 pixels[QUADS * RUN * ITEMS];
  AWAIT_INPUTS();
  LOCATE(pointwise);
  LOCATE(first_bias);
  LOCATE(taps);
  LOCATE_RESULT;
  const uint blocks = ((uint)channels + CHANNELS - 1) / CHANNELS;
  const uint group = get_group_id(0);
  const int first = group % blocks * CHANNELS;
  const int image = group / blocks / tiles.w;
  const int tile = group / blocks - image * tiles.w;
  Area outputs = {tile % tiles.z * tiles.x, tile / tiles.z * tiles.y, 0, 0};
  outputs.width = min(tiles.x, window.output.x - outputs.left);
  outputs.height = min(tiles.y, window.output.y - outputs.top);
  const Area inputs = area_under(outputs, window);
  LOCATE_AT(x, image * DEPTH * window.input.w);

  stash_weights((LOCAL float*)weights, pointwise, taps, first_bias, first, channels);
  barrier(CLK_LOCAL_MEM_FENCE);
  expand(pixels, weights, x, inputs, window.input);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint count = outputs.width * outputs.height;
  for (uint i = get_local_id(0); i < QUADS * count; i += ITEMS) {
    const int quad = QUADS == 1 ? 0 : i / count;
    const int3 position = place_in(outputs, i - quad * count);
    const float4 sum = slide(pixels + quad * RUN * ITEMS, weights + DEPTH * QUADS + quad, inputs,
                             position * STRIDES - PADS(window));
    float lanes[4] = {sum.x, sum.y, sum.z, sum.w};
#define CHANNEL(lane) (first + quad * 4 + lane)
#define INDEX(channel) \
  ((image * channels + channel) * window.output.w + pixel_at(position, window.output))
    UNROLLED for (int lane = 0; lane < 4; ++lane) {
      const int channel = min(CHANNEL(lane), channels - 1);
      lanes[lane] = FINISHED(lanes[lane], INDEX(channel), channel);
    }
    UNROLLED for (int lane = 0; lane < 4; ++lane) {
      if (CHANNEL(lane) < channels) STORE(Y, y, INDEX(CHANNEL(lane)), lanes[lane]);
    }
  }
}
