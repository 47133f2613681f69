// A matrix product on Hopper's tensor cores, whose left factor may be the windows of an image.
//
// A block makes a tile of ROWS x COLUMNS, and each four warps make 64 rows of it. It goes through
// the depth in steps of 64, which pass through a ring of STAGES in shared memory. There a row of
// either factor is eight octets, and octet j of row r lies at place j ^ r % 8.
//
// The weights are packed in that form, and with their columns reordered so that the sums which the
// hardware gives to one thread are whole octets of the result. With IS_SPLIT, the blocks of a
// cluster share the steps of one tile; each then adds up and stores a share of its octets.

constexpr int threads = ROWS * 2;
constexpr int stage_bytes = (ROWS + COLUMNS) * 128;
constexpr int octets_per_thread = COLUMNS / 16;
constexpr int tile_octets = threads * octets_per_thread;
// In a long ring, one step's product may still be running when the next one starts.
constexpr int lag = STAGES > 3 ? 1 : 0;
constexpr int ahead = STAGES - 1 - lag;

struct Problem {
  int rows;
  int columns;
  int packed_columns;
  int steps;
  int split_shift;  // the logarithm of the blocks in a cluster
  int ring_bytes;
  int prefetches_weights;
  Divisor column_tiles;
  // Each tap of a window reads a run of elements. A plain matrix has one run to a row.
  int run;
  Divisor run_octets;
  Divisor kernel_width;
  int kernel_height;
  Divisor output_width;
  Divisor output_height;
  int width, height, pixel_pitch;
  int stride_x, stride_y;
  int dilation_x, dilation_y;
  int pad_x, pad_y;
};

// What one thread copies of the left factor: the same octet of four rows.
class LeftFactor {
 public:
  __device__ LeftFactor(const ushort* x, const Problem& problem, int first_row)
      : problem_(problem) {
    UNROLLED for (int i = 0; i < 4; ++i) {
      const int row = first_row + threadIdx.x / 8 + i * (threads / 8);
#if HAS_WINDOWS
      const Division line_and_x = divide(row, problem.output_width);
      const Division image_and_y = divide(line_and_x.quotient, problem.output_height);
      left_[i] = line_and_x.remainder * problem.stride_x - problem.pad_x;
      top_[i] = image_and_y.remainder * problem.stride_y - problem.pad_y;
      const long line = (long)image_and_y.quotient * problem.height + top_[i];
      starts_[i] = x + (line * problem.width + left_[i]) * problem.pixel_pitch;
      if (row >= problem.rows) top_[i] = problem.height;
#else
      starts_[i] = x + (long)row * problem.run;
      top_[i] = row;
#endif
    }
  }

  __device__ void copy(uint stage, int step) const {
    const Problem& problem = problem_;
    const int octet = step * 8 + threadIdx.x % 8;
    const uint target = stage + threadIdx.x / 8 * 128 + (threadIdx.x ^ threadIdx.x / 8) % 8 * 16;
#if HAS_WINDOWS
    const Division tap_and_octet = divide(octet, problem.run_octets);
    const Division tap = divide(tap_and_octet.quotient, problem.kernel_width);
    const int down = tap.quotient * problem.dilation_y;
    const int across = tap.remainder * problem.dilation_x;
    const int within = tap_and_octet.remainder * 8;
    const Index offset = ((Index)down * problem.width + across) * problem.pixel_pitch + within;
    const int bytes = tap.quotient < problem.kernel_height ? min(problem.run - within, 8) * 2 : 0;
#else
    const int offset = octet * 8;
    const int bytes = offset < problem.run ? 16 : 0;
#endif
    UNROLLED for (int i = 0; i < 4; ++i) {
#if HAS_WINDOWS
      const bool is_inside =
          (uint)(top_[i] + down) < problem.height && (uint)(left_[i] + across) < problem.width;
#else
      const bool is_inside = top_[i] < problem.rows;
#endif
      copy_async<RUNS_OVERLAP>(target + i * threads * 16, starts_[i] + offset,
                               is_inside ? bytes : 0);
    }
  }

 private:
  const Problem& problem_;
  const ushort* starts_[4];
  int top_[4];
  int left_[4];
};

// The tile's columns of the weights, which are one run of memory for each step.
class RightFactor {
 public:
  __device__ RightFactor(const uint4* weights, const Problem& problem, int first_column)
      : start_(weights + first_column * 8),
        step_octets_(problem.packed_columns * 8),
        octets_(min(problem.packed_columns - first_column, COLUMNS) * 8) {}

  __device__ void copy(uint stage, int step) const {
    const uint4* source = start_ + (long)step * step_octets_;
    UNROLLED for (int first = 0; first < COLUMNS * 8; first += threads) {
      const int i = first + threadIdx.x;
      copy_async(stage + ROWS * 128 + i * 16, source + i, i < octets_ ? 16 : 0);
    }
  }

  __device__ void prefetch_steps(int first, int end) const {
    for (int i = first * COLUMNS + threadIdx.x; i < end * COLUMNS; i += threads) {
      const int octet = i % COLUMNS * 8;
      if (octet < octets_) prefetch(start_ + (long)(i / COLUMNS) * step_octets_ + octet);
    }
  }

 private:
  const uint4* start_;
  int step_octets_;
  int octets_;
};

// Where an octet of the result goes. One that is outside has a place inside, from which to load.
struct Place {
  Index index;
  int column;
  bool is_inside;
};

// The place of the octet that a thread of the block holds as its `number`-th.
TENON_FUNCTION Place place_of(const Problem& problem, int2 corner, uint thread, uint number) {
  const int row = corner.x + thread / 32 * 16 + number % 2 * 8 + thread % 32 / 4;
  const int column = corner.y + number / 2 * 32 + thread % 4 * 8;
  const int safe_column = min(column, problem.columns - 8);
  return {(Index)min(row, problem.rows - 1) * problem.columns + safe_column, safe_column,
          row < problem.rows && column < problem.columns};
}

TENON_FUNCTION float4 half_of_octet(const float (&sums)[COLUMNS / 2], int number, int half) {
  const int first = number / 2 * 16 + half * 8 + number % 2 * 2;
  return make_float4(sums[first], sums[first + 1], sums[first + 4], sums[first + 5]);
}

#if IS_SPLIT
// Numbers the tile's octets as number * threads + thread, and gives each block an equal run of
// them. Behind its ring a block has an inbox, [half of octet][sender][octet], and then a mailbox.
class Sharing {
 public:
  static constexpr int rounds = octets_per_thread / 2;

  __device__ Sharing(const Problem& problem, int2 corner)
      : problem_(problem), corner_(corner), share_(tile_octets >> problem.split_shift) {
    if (threadIdx.x == 0) open_mailbox(mailbox(), tile_octets * 32);
    arrive_in_cluster();
  }

  __device__ bool has(int round) const { return round * threads + threadIdx.x < share_; }

  __device__ Place place(int round) const {
    const uint octet = blockIdx.z * share_ + round * threads + threadIdx.x;
    return place_of(problem_, corner_, octet % threads, octet / threads);
  }

  __device__ void exchange(const float (&sums)[COLUMNS / 2]) const {
    await_cluster();
    UNROLLED for (int number = 0; number < octets_per_thread; ++number) {
      const uint octet = number * threads + threadIdx.x;
      const int owner = (octet << problem_.split_shift) / tile_octets;
      const uint slot = inbox() + (octet + (blockIdx.z - owner) * share_) * 16;
      UNROLLED for (int half = 0; half < 2; ++half) {
        send(address_in_block(slot + half * tile_octets * 16, owner),
             half_of_octet(sums, number, half), address_in_block(mailbox(), owner));
      }
    }
    await_mail(mailbox());
  }

  __device__ Floats total(const float (&)[COLUMNS / 2], int round) const {
    const float4* parts = (const float4*)(shared_memory + problem_.ring_bytes);
    float4 low = make_float4(0, 0, 0, 0);
    float4 high = low;
    _Pragma("unroll 2") for (int i = 0; i < tile_octets; i += share_) {
      low = low + parts[round * threads + threadIdx.x + i];
      high = high + parts[round * threads + threadIdx.x + i + tile_octets];
    }
    return Octet_f32::join(low, high);
  }

 private:
  __device__ uint inbox() const { return shared_address(shared_memory) + problem_.ring_bytes; }
  __device__ uint mailbox() const { return inbox() + tile_octets * 32; }

  const Problem& problem_;
  int2 corner_;
  int share_;
};
#else
// Each thread keeps its own sums.
struct Sharing {
  static constexpr int rounds = octets_per_thread;

  __device__ bool has(int) const { return true; }
  __device__ Place place(int round) const { return place_of(problem, corner, threadIdx.x, round); }
  __device__ void exchange(const float (&)[COLUMNS / 2]) const {}

  __device__ Floats total(const float (&sums)[COLUMNS / 2], int round) const {
    return Octet_f32::join(half_of_octet(sums, round, 0), half_of_octet(sums, round, 1));
  }

  const Problem& problem;
  int2 corner;
};
#endif

// The weights of the first steps are already on their way.
TENON_FUNCTION void multiply(float (&sums)[COLUMNS / 2], const LeftFactor& left,
                             const RightFactor& right, int first, int end) {
  const uint ring = shared_address(shared_memory);
  const uint own_rows = __shfl_sync(~0u, threadIdx.x / 128, 0) * 64 * 128;
  const auto advance = [&](uint& stage) {
    stage = stage == ring + (STAGES - 1) * stage_bytes ? ring : stage + stage_bytes;
  };
  uint ready = ring;
  uint vacant = ring + ahead * stage_bytes;
  // Were the loop one that might not run, the assembler would wait for each product at once.
  int step = first;
  _Pragma("unroll 1") do {
    await_copies<ahead - 1>();
    publish_to_tensor_cores();
    __syncthreads();
    start_product(sums, ready + own_rows, ready + ROWS * 128);
    if (step + ahead < end) {
      left.copy(vacant, step + ahead);
      right.copy(vacant, step + ahead);
    }
    commit_copies();
    advance(ready);
    advance(vacant);
    await_products<lag>();
  }
  while (++step < end);
  finish_products(sums);
}

KERNEL __launch_bounds__(threads, RESIDENTS) void tile_product(
    INPUT(T, x), const uint4* weights, OUTPUT(T, y),
    const __grid_constant__ Problem problem OPERAND_PARAMETERS) {
  LOCATE(x);
  LOCATE(y);
  const Division tile = divide(blockIdx.x, problem.column_tiles);
  const int2 corner = make_int2(tile.quotient * ROWS, tile.remainder * COLUMNS);
  const int first = IS_SPLIT ? problem.steps * blockIdx.z >> problem.split_shift : 0;
  const int end =
      IS_SPLIT ? problem.steps * (blockIdx.z + 1) >> problem.split_shift : problem.steps;
  const uint ring = shared_address(shared_memory);

  // Weights depend on no earlier kernel, so they are fetched while that one still runs.
  const RightFactor right(weights, problem, corner.y);
  _Pragma("unroll 1") for (int i = 0; i < min(ahead, end - first); ++i) {
    right.copy(ring + i * stage_bytes, first + i);
  }
  if (problem.prefetches_weights) right.prefetch_steps(first + ahead, end);
  const LeftFactor left(x, problem, corner.x);
  const Sharing sharing{problem, corner};
  AWAIT_INPUTS();
  _Pragma("unroll 1") for (int i = 0; i < ahead; ++i) {
    if (first + i < end) left.copy(ring + i * stage_bytes, first + i);
    commit_copies();
  }

  // A small tile has the registers to load its epilogue's operands before the product.
  constexpr int batch = Sharing::rounds % 4 == 0 ? 4 : 2 - Sharing::rounds % 2;
  constexpr bool loads_early = Sharing::rounds == batch;
  Operands operands[batch];
  const auto load_batch = [&](int start) {
    UNROLLED for (int i = 0; i < batch; ++i) {
      const Place place = sharing.place(start + i);
      if (sharing.has(start + i)) operands[i] = LOAD_OPERANDS(place.index, place.column);
    }
  };
  if (loads_early) load_batch(0);
  UNROLLED for (int round = 0; round < Sharing::rounds && !loads_early; ++round) {
    PREFETCH_OPERANDS(sharing.place(round).index);
  }

  float sums[COLUMNS / 2] = {};
  multiply(sums, left, right, first, end);
  sharing.exchange(sums);

  UNROLLED for (int round = 0; round < Sharing::rounds; ++round) {
    if (!sharing.has(round)) break;
    if (!loads_early && round % batch == 0) load_batch(round);
    const Place place = sharing.place(round);
    const Floats result = apply_expression(sharing.total(sums, round), operands[round % batch]);
    if (place.is_inside) OCTET(T)::store(y + place.index, result);
  }
}
