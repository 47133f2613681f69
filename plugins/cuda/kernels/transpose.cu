// Transposes a tile of elements of dtype W through shared memory. The source is read in packs of
// READ_WIDTH along `across`, and the target written in packs of WRITE_WIDTH along `down`.

// An odd number of banks to a row spreads a column over the banks.
constexpr int pitch = TILE + (sizeof(STORED(W)) < 4 ? 4 / sizeof(STORED(W)) : 1);

// A thread's `i`th pack, when the tile's lines are cut into packs of `width`.
template <int width>
struct Piece {
  static constexpr int count = TILE * TILE / width / THREADS;

  __device__ explicit Piece(int i)
      : line((i * THREADS + threadIdx.x) / (TILE / width)),
        start(threadIdx.x % (TILE / width) * width) {}

  int line;
  int start;
};

KERNEL void FIXED_GROUP(THREADS)
    transpose_tiles(INPUT(W, x), OUTPUT(W, y), Index source_offset, Index target_offset,
                    Index height, Index width, Index down_stride, Index across_stride,
                    Divisor tiles_down, Divisor tiles_across, List<StepAxis, RANK> outer) {
  SHARED STORED(W) tile[TILE][pitch];
  const Division down = divide(blockIdx.x, tiles_down);
  const Division across = divide(down.quotient, tiles_across);
  const Offsets plane = offsets_of(across.quotient, outer);
  const Index top = down.remainder * TILE;
  const Index left = across.remainder * TILE;
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  x += source_offset + plane.source + top * down_stride + left;
  y += target_offset + plane.target + left * across_stride + top;

  typedef Piece<READ_WIDTH> Read;
  Pack<STORED(W), READ_WIDTH> packs[Read::count] = {};
  UNROLLED for (int i = 0; i < Read::count; ++i) {
    const Read piece(i);
    if (top + piece.line >= height || left + piece.start >= width) continue;
    packs[i] = read_pack<READ_WIDTH>(x + piece.line * down_stride + piece.start);
  }
  UNROLLED for (int i = 0; i < Read::count; ++i) {
    const Read piece(i);
    UNROLLED for (int j = 0; j < READ_WIDTH; ++j) tile[piece.line][piece.start + j] =
        packs[i].lanes[j];
  }
  __syncthreads();

  UNROLLED for (int i = 0; i < Piece<WRITE_WIDTH>::count; ++i) {
    const Piece<WRITE_WIDTH> piece(i);
    if (left + piece.line >= width || top + piece.start >= height) continue;
    Pack<STORED(W), WRITE_WIDTH> pack;
    UNROLLED for (int j = 0; j < WRITE_WIDTH; ++j) pack.lanes[j] =
        tile[piece.start + j][piece.line];
    write_pack(y + piece.line * across_stride + piece.start, pack);
  }
}
