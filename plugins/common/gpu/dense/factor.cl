// Brings one factor's share of a tile from global to local memory. Included once for each factor,
// with OWN(name) putting the factor's letter before a name.
//
// Places past the end of the outer axis repeat the last one, since their sums are never stored.
// Places past the end of the depth are zero.

#define WIDTH OWN(WIDTH)
#define READING OWN(READING)

#if READING == IMAGE
#define MEMORY read_only image2d_t
#else
#define MEMORY const GLOBAL STORED(T)*
#endif

// The outer place and the depth, within the tile, of a work-item's n-th quad. Neighbours read
// neighbouring memory; along the depth they do so in pairs, which fill 32 bytes.
TENON_FUNCTION int2 OWN(place)(uint n) {
  const uint item = get_local_id(0);
#if IS_DEEP(READING)
  const uint quad = item + n * ITEMS;
  return make_int2(quad / 2 % WIDTH, quad / (2 * WIDTH) * 8 + quad % 2 * 4);
#else
  return make_int2(item % (WIDTH / 4) * 4, item / (WIDTH / 4) + n * (ITEMS / (WIDTH / 4)));
#endif
}

TENON_FUNCTION bool OWN(is_in_tile)(int2 place) {
  return WIDTH * DEPTH / 4 % ITEMS == 0 || place.y < DEPTH;
}

TENON_FUNCTION Cursor OWN(start)(Matrix matrix, int batch, int first WINDOW_PARAMETER) {
  const int base = batch_offset(matrix, batch);
  Cursor cursor;
  cursor.first = first;
  UNROLLED for (int lane = 0; lane < 4; ++lane) {
    const uint outer = min(first + OWN(place)(0).x + lane, matrix.size - 1);
#if READING == ACROSS
    cursor.offsets[lane] = base + (int)outer * matrix.outer_stride;
#elif READING == ACROSS_ALIGNED
    cursor.offsets[lane] = base + outer / 4 * 4;
#elif READING == PANELS
    cursor.offsets[lane] = base + outer / PANEL * matrix.panel_stride + outer % PANEL / 4 * 4;
#elif READING == WINDOWS
    cursor.corners[lane] = position_of(outer, window.output) * STRIDES - PADS(window);
    cursor.offsets[lane] = base + pixel_at(cursor.corners[lane], window.input);
#else
    cursor.offsets[lane] = base;
#endif
  }
  return cursor;
}

// The n-th quad of the tile that starts at depth `begin`.
TENON_FUNCTION float4 OWN(fetch)(MEMORY memory, Matrix matrix, const Cursor* cursor, int n,
                                 int begin, int end WINDOW_PARAMETER) {
  const int2 place = OWN(place)(n);
  const int outer = min(cursor->first + place.x, matrix.size - 1);
  const int k = begin + place.y;
  const bool is_wanted = OWN(is_in_tile)(place) & (k < end);
#if READING == IMAGE
  const sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
  const int2 pixel = make_int2(outer / 4, cursor->offsets[0] + k);
  return is_wanted ? read_imagef(memory, sampler, pixel) : SPLAT(f32)(0);
#elif READING == ACROSS_ALIGNED || READING == PANELS
  return is_wanted ? LOAD4(T, memory, cursor->offsets[0] + k * matrix.depth_stride) : SPLAT(f32)(0);
#elif READING == DEEP_ALIGNED
  const int line = outer * matrix.outer_stride;
  return is_wanted ? LOAD4(T, memory, cursor->offsets[0] + line + k) : SPLAT(f32)(0);
#else
  float lanes[4];
  UNROLLED for (int lane = 0; lane < 4; ++lane) {
#if READING == DEEP
    const int offset = outer * matrix.outer_stride + (k + lane) * matrix.depth_stride;
    const bool exists = k + lane < end;
#elif READING == WINDOWS
    const int3 shift = tap_shift((uint)k % TAPS);
    const int offset = (int)((uint)k / TAPS) * window.input.w + pixel_at(shift, window.input);
    const bool exists = is_inside(cursor->corners[lane] + shift, window.input);
#else
    const int offset = k * matrix.depth_stride;
    const bool exists = true;
#endif
    lanes[lane] = is_wanted & exists ? LOAD(T, memory, cursor->offsets[lane] + offset) : 0.0f;
  }
  return make_float4(lanes[0], lanes[1], lanes[2], lanes[3]);
#endif
}

// Puts the n-th quad into a tile of [DEPTH, PITCH].
TENON_FUNCTION void OWN(stash)(LOCAL float4* tile, int n, float4 quad) {
  const int2 place = OWN(place)(n);
  if (!OWN(is_in_tile)(place)) return;
#if IS_DEEP(READING)
  LOCAL float* target = (LOCAL float*)tile + place.y * PITCH(WIDTH, READING) + place.x;
  target[0] = quad.x;
  target[PITCH(WIDTH, READING)] = quad.y;
  target[2 * PITCH(WIDTH, READING)] = quad.z;
  target[3 * PITCH(WIDTH, READING)] = quad.w;
#else
  tile[place.y * (WIDTH / 4) + place.x / 4] = quad;
#endif
}

#undef MEMORY
#undef READING
#undef WIDTH
#undef OWN
