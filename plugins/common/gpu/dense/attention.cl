// ScaledAttention in one pass over the keys, so that the scores never reach global memory.
//
// A work-group takes ROWS queries of one head, and goes through the keys in tiles of KEYS. For each
// query it keeps the highest score so far, the total of exp(score - highest), and the values summed
// with those weights; when the highest rises, the other two shrink to match. LANES work-items share
// ITEM_ROWS queries: first each takes some of the keys, then some columns of the values. The next
// tile is fetched into registers while the present one is used.
//
// Strides are int4: x along a row, y between rows, z between heads and w between batches.

#define QUADS(size) (((size) + 3) / 4)
#define ROW_SETS (ROWS / ITEM_ROWS)
#define ITEMS (ROW_SETS * LANES)
#define ITEM_KEYS (KEYS / LANES)
#define ITEM_QUADS ((QUADS(VALUE_SIZE) + LANES - 1) / LANES)
#define FETCHES(rows, size) (((rows) * QUADS(size) + ITEMS - 1) / ITEMS)
#define LARGER_SIZE (SIZE > VALUE_SIZE ? SIZE : VALUE_SIZE)
// In quads. The padding spreads the rows of a tile over the banks.
#define PITCH(size) (QUADS(size) | 1)
#define WEIGHT_PITCH ((KEYS + LANES) / 4)

#define LANE ((int)get_local_id(0) % LANES)
#define ROW(r) ((int)get_local_id(0) / LANES + (r) * ROW_SETS)
#define FOR_ROWS(r) UNROLLED for (int r = 0; r < ITEM_ROWS; ++r)

typedef struct {
  int4 q;
  int4 k;
  int4 v;
  int4 mask;
  int queries;
  int keys;
  int heads;
  int heads_per_group;
  int ahead;   // how many keys after its own a query sees
  int behind;  // how many it sees up to and including its own
  int splits;  // work-groups that share the keys
  int share;   // the keys of one split
} Problem;

// One head of Q, K or V, as far as row `end`.
typedef struct {
  int4 strides;
  int end;
  bool is_aligned;
} Rows;

// A view's offset is known only when it runs.
TENON_FUNCTION Rows rows_of(int4 strides, ulong offset, int size, int end) {
  const int others = (int)(offset / sizeof(STORED(T))) | size | strides.y | strides.z | strides.w;
  const Rows rows = {strides, end, strides.x == 1 && others % 4 == 0};
  return rows;
}

// A work-item's quads of the `count` rows from `first`, with zeros past the ends.
TENON_FUNCTION void fetch(float4* quads, const GLOBAL STORED(T)* head, Rows rows, int first,
                          int count, int size) {
  const int item = get_local_id(0);
  const int end = min(rows.end, first + count);
  if (rows.is_aligned) {
    UNROLLED for (int n = 0; n < FETCHES(count, size); ++n) {
      const int row = first + (item + n * ITEMS) / QUADS(size);
      const int column = (item + n * ITEMS) % QUADS(size) * 4;
      quads[n] = row < end ? LOAD4(T, head, row * rows.strides.y + column) : SPLAT(f32)(0);
    }
    return;
  }
  UNROLLED for (int n = 0; n < FETCHES(count, size); ++n) {
    const int row = first + (item + n * ITEMS) / QUADS(size);
    float lanes[4];
    UNROLLED for (int i = 0; i < 4; ++i) {
      const int column = (item + n * ITEMS) % QUADS(size) * 4 + i;
      const bool exists = (row < end) & (column < size);
      lanes[i] = exists ? LOAD(T, head, row * rows.strides.y + column * rows.strides.x) : 0.0f;
    }
    quads[n] = make_float4(lanes[0], lanes[1], lanes[2], lanes[3]);
  }
}

TENON_FUNCTION void stash(LOCAL float4* tile, const float4* quads, int count, int size) {
  UNROLLED for (int n = 0; n < FETCHES(count, size); ++n) {
    const int i = (int)get_local_id(0) + n * ITEMS;
    if (i < count * QUADS(size)) tile[i / QUADS(size) * PITCH(size) + i % QUADS(size)] = quads[n];
  }
}

// What is added to a score: minus infinity for a key that is hidden, or from `end` on.
TENON_FUNCTION float bias_of(const GLOBAL STORED(M)* mask, Problem problem, int query, int key,
                             int end) {
  const int age = query + problem.keys - problem.queries - key;
  const bool is_seen =
      (key < end) & (query < problem.queries) & (-age <= problem.ahead) & (age < problem.behind);
#if !HAS_MASK
  return is_seen ? 0.0f : -INFINITY;
#elif IS_MASK_BOOL
  return is_seen && mask[query * problem.mask.y + key * problem.mask.x] != 0 ? 0.0f : -INFINITY;
#else
  return is_seen ? mask[query * problem.mask.y + key * problem.mask.x] : -INFINITY;
#endif
}

// Turns a work-item's biases into its scores.
TENON_FUNCTION void score(float* scores, const LOCAL float4* queries, const LOCAL float4* keys,
                          float scale, float softcap) {
  float dots[ITEM_ROWS * ITEM_KEYS] = {0};
  UNROLLED for (int quad = 0; quad < QUADS(SIZE); ++quad) {
    UNROLLED for (int i = 0; i < ITEM_ROWS * ITEM_KEYS; ++i) {
      const float4 a = queries[ROW(i / ITEM_KEYS) * PITCH(SIZE) + quad];
      const float4 b = keys[(LANE + i % ITEM_KEYS * LANES) * PITCH(SIZE) + quad];
      dots[i] = mad(a.w, b.w, mad(a.z, b.z, mad(a.y, b.y, mad(a.x, b.x, dots[i]))));
    }
  }
  UNROLLED for (int i = 0; i < ITEM_ROWS * ITEM_KEYS; ++i) {
    const float capped = IS_CAPPED ? softcap * tanh(dots[i] * scale / softcap) : dots[i] * scale;
    scores[i] = scores[i] == -INFINITY ? -INFINITY : capped + scores[i];
  }
}

// Adds a tile of values, by their weights, to a work-item's sums.
TENON_FUNCTION void gather_values(float4* sums, const LOCAL float4* weights,
                                  const LOCAL float4* values) {
  UNROLLED for (int key = 0; key < KEYS; key += 4) {
    UNROLLED for (int i = 0; i < ITEM_ROWS * ITEM_QUADS; ++i) {
      const float4 weight = weights[ROW(i / ITEM_QUADS) * WEIGHT_PITCH + key / 4];
      const int quad = min(LANE + i % ITEM_QUADS * LANES, QUADS(VALUE_SIZE) - 1);
      const LOCAL float4* column = values + key * PITCH(VALUE_SIZE) + quad;
      sums[i] = mad(SPLAT(f32)(weight.x), column[0], sums[i]);
      sums[i] = mad(SPLAT(f32)(weight.y), column[PITCH(VALUE_SIZE)], sums[i]);
      sums[i] = mad(SPLAT(f32)(weight.z), column[2 * PITCH(VALUE_SIZE)], sums[i]);
      sums[i] = mad(SPLAT(f32)(weight.w), column[3 * PITCH(VALUE_SIZE)], sums[i]);
    }
  }
}

// Stores a work-item's quads of one line of the output.
TENON_FUNCTION void store_line(GLOBAL STORED(Y)* line, const float4* sums, float factor) {
  UNROLLED for (int n = 0; n < ITEM_QUADS; ++n) {
    const int column = (LANE + n * LANES) * 4;
    const float4 quad = sums[n] * SPLAT(f32)(factor);
#if VALUE_SIZE % 4 == 0 && !IS_SPLIT
    if (column < VALUE_SIZE) STORE4(Y, line, column, quad);
#else
    if (column < VALUE_SIZE) STORE(Y, line, column, quad.x);
    if (column + 1 < VALUE_SIZE) STORE(Y, line, column + 1, quad.y);
    if (column + 2 < VALUE_SIZE) STORE(Y, line, column + 2, quad.z);
    if (column + 3 < VALUE_SIZE) STORE(Y, line, column + 3, quad.w);
#endif
  }
}

// With IS_SPLIT, `y` is what join_keys.cl reads.
KERNEL void FIXED_GROUP(ITEMS)
    attention(INPUT(T, q), INPUT(T, k), INPUT(T, v), INPUT(M, mask), OUTPUT(Y, y), Problem problem,
              float scale, float softcap) {
  SHARED float4 queries[ROWS * PITCH(SIZE)];
  SHARED float4 tile[KEYS * PITCH(LARGER_SIZE)];
  SHARED float4 weights[ROWS * WEIGHT_PITCH];
  SHARED float exchange[ROWS][LANES];
  AWAIT_INPUTS();
  const int bands = (problem.queries + ROWS - 1) / ROWS;
  const int split = (int)get_group_id(0) % problem.splits;
  const int band = (int)get_group_id(0) / problem.splits;
  const int top = band % bands * ROWS;
  const int head = band / bands % problem.heads;
  const int batch = band / bands / problem.heads;
  const int group = head / problem.heads_per_group;
  LOCATE_AT(q, batch * problem.q.w + head * problem.q.z);
  LOCATE_AT(k, batch * problem.k.w + group * problem.k.z);
  LOCATE_AT(v, batch * problem.v.w + group * problem.v.z);
  LOCATE_AT(mask, batch * problem.mask.w + head * problem.mask.z);
  LOCATE(y);

  const int own_key = top + problem.keys - problem.queries;
  int first = max(split * problem.share, own_key - problem.behind + 1);
  const int end =
      min(min((split + 1) * problem.share, problem.keys), own_key + ROWS + problem.ahead);
  const Rows key_rows = rows_of(problem.k, k_offset, SIZE, end);
  const Rows value_rows = rows_of(problem.v, v_offset, VALUE_SIZE, end);

  float4 next[FETCHES(KEYS, LARGER_SIZE)];
  float4 own[FETCHES(ROWS, SIZE)];
  fetch(own, q, rows_of(problem.q, q_offset, SIZE, problem.queries), top, ROWS, SIZE);
  fetch(next, k, key_rows, first, KEYS, SIZE);
  stash(queries, own, ROWS, SIZE);

  float highest[ITEM_ROWS];
  float totals[ITEM_ROWS] = {0};
  float4 sums[ITEM_ROWS * ITEM_QUADS];
  FOR_ROWS(r) highest[r] = -INFINITY;
  UNROLLED for (int i = 0; i < ITEM_ROWS * ITEM_QUADS; ++i) sums[i] = SPLAT(f32)(0);
  do {
    float scores[ITEM_ROWS * ITEM_KEYS];
    UNROLLED for (int i = 0; i < ITEM_ROWS * ITEM_KEYS; ++i) {
      const int key = first + LANE + i % ITEM_KEYS * LANES;
      scores[i] = bias_of(mask, problem, top + ROW(i / ITEM_KEYS), key, end);
    }
    stash(tile, next, KEYS, SIZE);
    barrier(CLK_LOCAL_MEM_FENCE);

    fetch(next, v, value_rows, first, KEYS, VALUE_SIZE);
    score(scores, queries, tile, scale, softcap);
    FOR_ROWS(r) {
      float best = highest[r];
      UNROLLED for (int j = 0; j < ITEM_KEYS; ++j) best = fmax(best, scores[r * ITEM_KEYS + j]);
      exchange[ROW(r)][LANE] = best;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    stash(tile, next, KEYS, VALUE_SIZE);
    first += KEYS;
    fetch(next, k, key_rows, first, KEYS, SIZE);
    FOR_ROWS(r) {
      float best = -INFINITY;
      UNROLLED for (int lane = 0; lane < LANES; ++lane) best = fmax(best, exchange[ROW(r)][lane]);
      const float shift = best == -INFINITY ? 0.0f : best;
      const float decay = exp(highest[r] - shift);
      highest[r] = best;
      totals[r] *= decay;
      UNROLLED for (int n = r * ITEM_QUADS; n < (r + 1) * ITEM_QUADS; ++n) {
        sums[n] = sums[n] * SPLAT(f32)(decay);
      }
      UNROLLED for (int j = 0; j < ITEM_KEYS; ++j) {
        const float weight = exp(scores[r * ITEM_KEYS + j] - shift);
        totals[r] += weight;
        ((LOCAL float*)(weights + ROW(r) * WEIGHT_PITCH))[LANE + j * LANES] = weight;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    gather_values(sums, weights, tile);
    barrier(CLK_LOCAL_MEM_FENCE);
  } while (first < end);

  FOR_ROWS(r) exchange[ROW(r)][LANE] = totals[r];
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_ROWS(r) {
    if (top + ROW(r) >= problem.queries) continue;
    float total = 0;
    UNROLLED for (int lane = 0; lane < LANES; ++lane) total += exchange[ROW(r)][lane];
    const int line = (batch * problem.queries + top + ROW(r)) * problem.heads + head;
#if IS_SPLIT
    GLOBAL float* share = y + (line * problem.splits + split) * (VALUE_SIZE + 2);
    store_line(share, sums + r * ITEM_QUADS, 1);
    if (LANE < 2) share[VALUE_SIZE + LANE] = LANE == 0 ? highest[r] : total;
#else
    store_line(y + line * VALUE_SIZE, sums + r * ITEM_QUADS, total == 0 ? 0.0f : 1 / total);
#endif
  }
}
