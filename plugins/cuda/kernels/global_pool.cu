// Reduces each channel of a channels-last image. A block takes `packs` packs of channels, a power
// of two up to a warp's size, and its threads share the pixels.

KERNEL void FIXED_GROUP(1024)
    pool_images(INPUT(T, x), OUTPUT(T, y), Index pixels, Index channels, Divisor blocks_per_image,
                int packs, float terms EPILOGUE_PARAMETERS) {
  SHARED float by_warp[32][32 * WIDTH];
  const Division image = divide(blockIdx.x, blocks_per_image);
  const Index block_channel = image.remainder * packs * WIDTH;
  const int place = threadIdx.x % packs * WIDTH;
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);

  Totals totals;
  if (block_channel + place < channels) {
    x += image.quotient * pixels * channels + block_channel + place;
#pragma unroll 4
    for (Index pixel = threadIdx.x / packs; pixel < pixels; pixel += blockDim.x / packs) {
      totals.add(read_pack<WIDTH>(x + pixel * channels));
    }
  }
  for (int distance = 16; distance >= packs; distance /= 2) {
    UNROLLED for (float& lane : totals.lanes) lane =
        combine(lane, __shfl_xor_sync(~0u, lane, distance));
  }
  if (threadIdx.x % 32 < packs) {
    UNROLLED for (int i = 0; i < WIDTH; ++i) by_warp[threadIdx.x / 32][place + i] = totals.lanes[i];
  }
  __syncthreads();

  const Index channel = block_channel + threadIdx.x;
  if (threadIdx.x >= packs * WIDTH || channel >= channels) return;
  float total = IDENTITY;
  for (int warp = 0; warp < blockDim.x / 32; ++warp)
    total = combine(total, by_warp[warp][threadIdx.x]);
  const Index index = image.quotient * channels + channel;
  STORE(T, y, index, EPILOGUE(total / terms, index, channel));
}
