// The tiled product behind MatMul and the convolutions:
//   y[split, batch, row, column] = sum over the split's k of a[batch, row, k] * b[batch, k, column]
//
// A work-group makes a tile of ROWS x COLUMNS, and goes through the depth in steps of DEPTH. It
// fetches the next step into registers while it multiplies the present one from local memory. A
// work-item sums ROW_QUADS x COLUMN_QUADS blocks of 4 x 4. The group has SLICES sets of work-items
// that take turns along the depth, so that even a small tile keeps a compute unit busy.

#define A_PITCH (PITCH(ROWS, a_READING) / 4)
#define B_PITCH (PITCH(COLUMNS, b_READING) / 4)
#define TILE_QUADS (DEPTH * (A_PITCH + B_PITCH))
#define LOCAL_QUADS (TILE_QUADS > 4 * ITEMS ? TILE_QUADS : 4 * ITEMS)
// The quads that a work-item finishes, of each block.
#define FINISHES ((4 + SLICES - 1) / SLICES)

#if a_READING == IMAGE
#define A_PARAMETER read_only image2d_t a
#else
#define A_PARAMETER INPUT(T, a)
#endif
#if b_READING == IMAGE
#define B_PARAMETER read_only image2d_t b
#else
#define B_PARAMETER INPUT(T, b)
#endif

#define FETCH(begin)                                                                    \
  UNROLLED for (int n = 0; n < FETCHES(ROWS); ++n) {                           \
    a_next[n] = a_fetch(a, a_matrix, &a_cursor, n, begin, end WINDOW_ARGUMENT);         \
  }                                                                                     \
  UNROLLED for (int n = 0; n < FETCHES(COLUMNS); ++n) {                        \
    b_next[n] = b_fetch(b, b_matrix, &b_cursor, n, begin, end WINDOW_ARGUMENT);         \
  }

// Adds a slice's share of one step. A work-item's blocks lie a whole set of work-items apart.
TENON_FUNCTION void multiply(const LOCAL float4* a_tile, const LOCAL float4* b_tile, float4* sums) {
  const uint item = get_local_id(0);
  a_tile += item / SLICE_ITEMS * A_PITCH + item / ITEMS_ACROSS % ITEMS_DOWN;
  b_tile += item / SLICE_ITEMS * B_PITCH + item % ITEMS_ACROSS;
  UNROLLED for (int k = 0; k < DEPTH; k += SLICES) {
    UNROLLED for (int block = 0; block < ROW_QUADS * COLUMN_QUADS; ++block) {
      const float4 left = a_tile[k * A_PITCH + block / COLUMN_QUADS * ITEMS_DOWN];
      const float4 right = b_tile[k * B_PITCH + block % COLUMN_QUADS * ITEMS_ACROSS];
      sums[block * 4] = mad(SPLAT(f32)(left.x), right, sums[block * 4]);
      sums[block * 4 + 1] = mad(SPLAT(f32)(left.y), right, sums[block * 4 + 1]);
      sums[block * 4 + 2] = mad(SPLAT(f32)(left.z), right, sums[block * 4 + 2]);
      sums[block * 4 + 3] = mad(SPLAT(f32)(left.w), right, sums[block * 4 + 3]);
    }
  }
}

// Adds up the slices' sums of one block, which lie as [slice, row of the block, work-item], and
// stores them. `corner` is the block's first column and row. All loads come before any store, so
// that they overlap.
TENON_FUNCTION void finish_block(const LOCAL float4* partial, int2 corner, int2 size, int base,
                                 int first_channel, GLOBAL STORED(Y)* y,
                                 const GLOBAL STORED(Y)* bias EPILOGUE_PARAMETERS) {
  float4 values[FINISHES];
  int2 places[FINISHES];
  UNROLLED for (int n = 0; n < FINISHES; ++n) {
    const uint quad = get_local_id(0) + n * ITEMS;
    if (SLICES > 4 && quad >= 4 * SLICE_ITEMS) return;
    float4 sum = partial[quad];
    UNROLLED for (int slice = 1; slice < SLICES; ++slice) {
      sum = sum + partial[slice * 4 * SLICE_ITEMS + quad];
    }
    places[n] = corner + make_int2(quad % ITEMS_ACROSS * 4,
                                quad / ITEMS_ACROSS % ITEMS_DOWN * 4 + quad / SLICE_ITEMS);
    const int row = min(places[n].y, size.y - 1);
    const int line = base + row * size.x;
#define CHANNEL(column) (COLUMNS_ARE_CHANNELS ? (column) : first_channel + row)
#if STORES_QUADS
    const int column = min(places[n].x, size.x - 4);
    values[n] = FINISHED4(sum, line + column, CHANNEL(column), COLUMNS_ARE_CHANNELS);
#else
#define COLUMN(i) min(places[n].x + i, size.x - 1)
#define LANE(value, i) FINISHED(value, line + COLUMN(i), CHANNEL(COLUMN(i)))
    values[n] = make_float4(LANE(sum.x, 0), LANE(sum.y, 1), LANE(sum.z, 2), LANE(sum.w, 3));
#endif
  }
  UNROLLED for (int n = 0; n < FINISHES; ++n) {
    const int room = places[n].y < size.y ? size.x - places[n].x : 0;
    const int index = base + places[n].y * size.x + places[n].x;
#if STORES_QUADS
    if (room > 0) STORE4(Y, y, index, values[n]);
#else
    if (room > 0) STORE(Y, y, index, values[n].x);
    if (room > 1) STORE(Y, y, index + 1, values[n].y);
    if (room > 2) STORE(Y, y, index + 2, values[n].z);
    if (room > 3) STORE(Y, y, index + 3, values[n].w);
#endif
  }
}

// `share` is the depth of one split. Rows are channels in `groups` runs, unless columns are.
KERNEL void FIXED_GROUP(ITEMS) product(
    A_PARAMETER, Matrix a_matrix, B_PARAMETER, Matrix b_matrix, int depth, int share, int batches,
    int groups WINDOW_PARAMETER, RESULT_PARAMETERS) {
  SHARED float4 tiles[LOCAL_QUADS];
  AWAIT_INPUTS();
  LOCAL float4* b_tile = tiles + DEPTH * A_PITCH;
#if a_READING != IMAGE
  LOCATE(a);
#endif
#if b_READING != IMAGE
  LOCATE(b);
#endif
  LOCATE_RESULT;

  const int2 size = make_int2(b_matrix.size, a_matrix.size);
  const uint tiles_across = ((uint)size.x + COLUMNS - 1) / COLUMNS;
  const uint tiles_down = ((uint)size.y + ROWS - 1) / ROWS;
  const uint group = get_group_id(0);
  const uint band = group / tiles_across;
  const uint layer = band / tiles_down;
  const uint split = layer / batches;
  const uint batch = layer - split * batches;
  const int2 corner =
      make_int2((group - band * tiles_across) * COLUMNS, (band - layer * tiles_down) * ROWS);
  const int begin = split * share;
  const int end = begin + min(share, depth - begin);

  const Cursor a_cursor = a_start(a_matrix, batch, corner.y WINDOW_ARGUMENT);
  const Cursor b_cursor = b_start(b_matrix, batch, corner.x WINDOW_ARGUMENT);
  float4 a_next[FETCHES(ROWS)];
  float4 b_next[FETCHES(COLUMNS)];
  FETCH(begin)

  float4 sums[ROW_QUADS * COLUMN_QUADS * 4];
  UNROLLED for (int i = 0; i < ROW_QUADS * COLUMN_QUADS * 4; ++i) sums[i] = SPLAT(f32)(0);
  int k = begin;
  do {
    UNROLLED for (int n = 0; n < FETCHES(ROWS); ++n) a_stash(tiles, n, a_next[n]);
    UNROLLED for (int n = 0; n < FETCHES(COLUMNS); ++n) b_stash(b_tile, n, b_next[n]);
    barrier(CLK_LOCAL_MEM_FENCE);
    k += DEPTH;
    FETCH(k)
    multiply(tiles, b_tile, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
  } while (k < end);

  const uint item = get_local_id(0);
  const int first_channel = groups == 1 ? 0 : batch % groups * size.y;
  UNROLLED for (int block = 0; block < ROW_QUADS * COLUMN_QUADS; ++block) {
    if (block > 0) barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (int row = 0; row < 4; ++row) {
      tiles[(item / SLICE_ITEMS * 4 + row) * SLICE_ITEMS + item % SLICE_ITEMS] =
          sums[block * 4 + row];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int2 shift =
        make_int2(block % COLUMN_QUADS * ITEMS_ACROSS * 4, block / COLUMN_QUADS * ITEMS_DOWN * 4);
    finish_block(tiles, corner + shift, size, layer * size.x * size.y, first_channel, y,
                 bias EPILOGUE_ARGUMENTS);
  }
}
