// ScaledAttention on tensor cores, with a running softmax so that scores never reach memory.
//
// A block takes 64 queries of one head, 16 to a warp, and passes over the keys in tiles of 64. A
// thread holds scores for two queries, eight apart. The hardware gives it columns 2q, 2q + 1,
// 2q + 8 and 2q + 9 of each sixteen, where q is its lane % 4. The rows of K and V are reordered in
// shared memory so that those stand for keys 4q to 4q + 3, and the mask is read four at a time.

constexpr int tile = 64;
constexpr int key_parts = (KEY_SIZE + 15) / 16;
constexpr int value_parts = (VALUE_SIZE + 15) / 16;
// The spare 16 bytes spread eight rows over all banks.
constexpr int pitch = (key_parts > value_parts ? key_parts : value_parts) * 32 + 16;
constexpr int tile_bytes = tile * pitch;

struct Strides {
  long batch, head, row, column;

  // Whether runs of `count` elements of a row can be loaded whole.
  template <class Stored>
  __device__ bool has_runs(const Stored* first, int count) const {
    const long offsets = (ulong)first / sizeof(Stored) | batch | head | row;
    return column == 1 && (offsets & (count - 1)) == 0;
  }
};

struct Problem {
  Strides q, k, v, mask;
  Divisor query_tiles;
  Divisor heads;
  Divisor heads_per_group;
  int queries, keys;
  // A query sees the keys from `most_age` before its own to `least_age` before it.
  int least_age, most_age;
  float scale, softcap;
};

// Rows `first` to `first` + 63 of one head go to shared memory; those from `end` on are zeros.
template <int size, bool reorders>
TENON_FUNCTION void copy_tile(int target, const ushort* head, const Strides& strides, int first,
                              int end) {
  constexpr int octets = (size + 15) / 16 * 2;
  const auto offset_of = [&](uint row, uint column) {
    const uint place = reorders ? (row & ~14) | (row & 12) >> 1 | (row & 2) << 2 : row;
    return target + place * pitch + column * 2;
  };
  if (size % 8 == 0 && strides.has_runs(head, 8)) {
    UNROLLED for (int round = 0; round < octets / 2; ++round) {
      const uint row = (round * 128 + threadIdx.x) / octets;
      const uint column = (round * 128 + threadIdx.x) % octets * 8;
      copy_async(shared_address(shared_memory) + offset_of(row, column),
                 head + (first + row) * strides.row + column,
                 first + row < end && column < size ? 16 : 0);
    }
    return;
  }
  _Pragma("unroll 1") for (uint i = threadIdx.x; i < tile * octets * 8; i += 128) {
    const uint row = i / (octets * 8);
    const uint column = i % (octets * 8);
    const bool is_inside = first + row < end && column < size;
    *(ushort*)(shared_memory + offset_of(row, column)) =
        is_inside ? head[(first + row) * strides.row + column * strides.column] : 0;
  }
}

// A thread's numbers for a tile of keys, as the products lay them out.
struct Scores {
  float sums[8][4];

  // For the thread's query `half`, and the `i`-th of its four keys in the `group`-th sixteen.
  __device__ float& at(int half, int group, int i) {
    return sums[group * 2 + i / 2][half * 2 + i % 2];
  }

  static __device__ int key(int group, int i) { return group * 16 + threadIdx.x % 4 * 4 + i; }

  template <class Visitor>
  static __device__ void each(Visitor visitor) {
    UNROLLED for (int half = 0; half < 2; ++half) {
      UNROLLED for (int n = 0; n < 16; ++n) visitor(half, n / 4, n % 4);
    }
  }
};

TENON_FUNCTION float as_bias(float value) {
  return value;
}
TENON_FUNCTION float as_bias(uchar is_seen) {
  return is_seen ? 0 : -INFINITY;
}

// `query` is the first of the thread's two. Keys past the end get anything.
TENON_FUNCTION Scores load_mask(const STORED(MASK) * head, const Problem& problem, int query,
                                int first_key) {
  const auto row = [&](int half) {
    return head + min(query + half * 8, problem.queries - 1) * problem.mask.row;
  };
  Scores bias;
  if (problem.keys % 4 == 0 && problem.mask.has_runs(head, 4)) {
    Scores::each([&](int half, int group, int i) {
      if (i != 0) return;
      const auto four =
          LOAD4(MASK, row(half), min(first_key + Scores::key(group, 0), problem.keys - 4));
      bias.at(half, group, 0) = as_bias(four.x);
      bias.at(half, group, 1) = as_bias(four.y);
      bias.at(half, group, 2) = as_bias(four.z);
      bias.at(half, group, 3) = as_bias(four.w);
    });
  } else {
    Scores::each([&](int half, int group, int i) {
      const int key = min(first_key + Scores::key(group, i), problem.keys - 1);
      bias.at(half, group, i) = as_bias(row(half)[key * problem.mask.column]);
    });
  }
  return bias;
}

// `queries` is the address of the warp's own rows.
TENON_FUNCTION Scores multiply_keys(uint queries, uint keys) {
  const uint lane = threadIdx.x % 32;
  Scores scores = {};
  UNROLLED for (int part = 0; part < key_parts; ++part) {
    uint a[4];
    load_matrices(a, queries + lane % 16 * pitch + part * 32 + lane / 16 * 16);
    UNROLLED for (int group = 0; group < 4; ++group) {
      uint b[4];
      const uint row = group * 16 + lane / 16 * 8 + lane % 8;
      load_matrices(b, keys + row * pitch + part * 32 + lane / 8 % 2 * 16);
      multiply_in_warp(scores.sums[group * 2], a, b[0], b[1]);
      multiply_in_warp(scores.sums[group * 2 + 1], a, b[2], b[3]);
    }
  }
  return scores;
}

TENON_FUNCTION void hide_keys(Scores& scores, const Problem& problem, int query, int first_key) {
  if (!HIDES_BY_AGE && first_key + tile <= problem.keys) return;
  Scores::each([&](int half, int group, int i) {
    const int key = first_key + Scores::key(group, i);
    const int age = query + half * 8 + problem.keys - problem.queries - key;
    const bool is_in_reach = !HIDES_BY_AGE || (age >= problem.least_age && age <= problem.most_age);
    if (key >= problem.keys || !is_in_reach) scores.at(half, group, i) = -INFINITY;
  });
}

// The weighted sum of the values so far, with weights relative to the highest score so far.
class Mixture {
 public:
  __device__ void add(Scores& scores, uint values) {
    UNROLLED for (int half = 0; half < 2; ++half) weigh(scores, half);
    const uint lane = threadIdx.x % 32;
    UNROLLED for (int group = 0; group < 4; ++group) {
      uint a[4];
      UNROLLED for (int i = 0; i < 4; ++i) {
        a[i] = PACK(T)(scores.at(i % 2, group, i / 2 * 2), scores.at(i % 2, group, i / 2 * 2 + 1));
      }
      UNROLLED for (int part = 0; part < value_parts; ++part) {
        uint b[4];
        load_matrices<true>(b,
                            values + (group * 16 + lane % 16) * pitch + part * 32 + lane / 16 * 16);
        multiply_in_warp(sums_[part * 2], a, b[0], b[1]);
        multiply_in_warp(sums_[part * 2 + 1], a, b[2], b[3]);
      }
    }
  }

  // Writes the warp's 16 results as rows of shared memory.
  __device__ void write(uchar* rows) const {
    const uint lane = threadIdx.x % 32;
    UNROLLED for (int half = 0; half < 2; ++half) {
      float total = totals_[half];
      total += __shfl_xor_sync(~0u, total, 1);
      total += __shfl_xor_sync(~0u, total, 2);
      const float factor = total == 0 ? 0 : quick_reciprocal(total);
      uint* words = (uint*)(rows + (lane / 4 + half * 8) * pitch) + lane % 4;
      UNROLLED for (int n = 0; n < value_parts * 2; ++n) {
        words[n * 4] = PACK(T)(sums_[n][half * 2] * factor, sums_[n][half * 2 + 1] * factor);
      }
    }
  }

 private:
  // Turns one query's scores into weights, and rescales what it has gathered.
  __device__ void weigh(Scores& scores, int half) {
    float highest = highest_[half];
    UNROLLED for (int n = 0; n < 16; ++n) highest = fmaxf(highest, scores.at(half, n / 4, n % 4));
    highest = fmaxf(highest, __shfl_xor_sync(~0u, highest, 1));
    highest = fmaxf(highest, __shfl_xor_sync(~0u, highest, 2));
    const float level = highest == -INFINITY ? 0 : highest;
    const float decay = quick_exp(highest_[half] - level);
    highest_[half] = highest;
    totals_[half] *= decay;
    UNROLLED for (int n = 0; n < 16; ++n) {
      float& score = scores.at(half, n / 4, n % 4);
      score = quick_exp(score - level);
      totals_[half] += score;
    }
    UNROLLED for (int n = 0; n < value_parts * 2; ++n) {
      sums_[n][half * 2] *= decay;
      sums_[n][half * 2 + 1] *= decay;
    }
  }

  float sums_[value_parts * 2][4] = {};
  float highest_[2] = {-INFINITY, -INFINITY};
  float totals_[2] = {};  // of this thread's keys
};

TENON_FUNCTION void store_rows(ushort* target, long target_pitch, const uchar* rows, int count) {
  constexpr int width = VALUE_SIZE % 8 == 0 ? 8 : 1;
  for (uint i = threadIdx.x % 32; i < min(count, 16) * (VALUE_SIZE / width); i += 32) {
    const uint row = i / (VALUE_SIZE / width);
    const uint column = i % (VALUE_SIZE / width) * width;
    const ushort* source = (const ushort*)(rows + row * pitch) + column;
    if (width == 8) *(uint4*)(target + row * target_pitch + column) = *(const uint4*)source;
    if (width == 1) target[row * target_pitch + column] = *source;
  }
}

// Shared memory holds a tile of Q, and then two stages that each have a tile of K and one of V.
KERNEL __launch_bounds__(128, RESIDENTS) void attention(INPUT(T, q), INPUT(T, k), INPUT(T, v),
                                                        INPUT(MASK, mask), OUTPUT(T, y),
                                                        const __grid_constant__ Problem problem) {
  LOCATE(q);
  LOCATE(k);
  LOCATE(v);
  LOCATE(mask);
  LOCATE(y);
  const Division pair_and_tile = divide(blockIdx.x, problem.query_tiles);
  const Division batch_and_head = divide(pair_and_tile.quotient, problem.heads);
  const int batch = batch_and_head.quotient;
  const int head = batch_and_head.remainder;
  const int group = divide(head, problem.heads_per_group).quotient;
  q += batch * problem.q.batch + head * problem.q.head;
  k += batch * problem.k.batch + group * problem.k.head;
  v += batch * problem.v.batch + group * problem.v.head;
  mask += batch * problem.mask.batch + head * problem.mask.head;

  const int first_query = pair_and_tile.remainder * tile;
  const int warp_query = first_query + threadIdx.x / 32 * 16;
  const int query = warp_query + threadIdx.x % 32 / 4;
  const int own_key = first_query + problem.keys - problem.queries;
  const int begin = HIDES_BY_AGE ? max(own_key - problem.most_age, 0) / tile * tile : 0;
  const int end =
      HIDES_BY_AGE ? min(own_key + tile - problem.least_age, problem.keys) : problem.keys;
  const auto stage_of = [](int key) { return (1 + (uint)key / tile % 2 * 2) * tile_bytes; };
  const auto copy_stage = [&](int key) {
    if (key < end) {
      copy_tile<KEY_SIZE, true>(stage_of(key), k, problem.k, key, problem.keys);
      copy_tile<VALUE_SIZE, true>(stage_of(key) + tile_bytes, v, problem.v, key, problem.keys);
    }
    commit_copies();
  };
  AWAIT_INPUTS();
  if (begin < end) copy_tile<KEY_SIZE, false>(0, q, problem.q, first_query, problem.queries);
  copy_stage(begin);

  uchar* own_rows = shared_memory + threadIdx.x / 32 * 16 * pitch;
  Mixture mixture;
  for (int key = begin; key < end; key += tile) {
    if (key != begin) __syncthreads();
    copy_stage(key + tile);
    Scores bias = HAS_MASK ? load_mask(mask, problem, query, key) : Scores{};
    await_copies<1>();
    __syncthreads();
    if (warp_query >= problem.queries) continue;
    const uint stage = shared_address(shared_memory) + stage_of(key);
    Scores scores = multiply_keys(shared_address(own_rows), stage);
    Scores::each([&](int half, int group, int i) {
      float score = scores.at(half, group, i) * problem.scale;
      if (HAS_SOFTCAP) score = problem.softcap * tanhf(score / problem.softcap);
      scores.at(half, group, i) = HAS_MASK ? score + bias.at(half, group, i) : score;
    });
    hide_keys(scores, problem, query, key);
    mixture.add(scores, stage + tile_bytes);
  }
  if (warp_query >= problem.queries) return;

  __syncwarp();
  mixture.write(own_rows);
  __syncwarp();
  const long query_pitch = problem.heads.value * VALUE_SIZE;
  y += ((long)batch * problem.queries + warp_query) * query_pitch + head * VALUE_SIZE;
  store_rows(y, query_pitch, own_rows, problem.queries - warp_query);
}
