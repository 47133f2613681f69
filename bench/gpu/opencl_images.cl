// Two 3 x 3 convolutions over activations in quads of channels, which lie in a buffer or, with
// IMAGES, in a 2-D image. Either way a row of SIDE pixels is line `quad * SIDE + y`.

#if IMAGES
#define SOURCE read_only image2d_t
#define TARGET write_only image2d_t
// The sampler gives zeros to the left and right, and a line of -1 asks for them above and below.
constant sampler_t sampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
#define READ(from, quad, x, y) \
  read_imagef(from, sampler, (int2)(x, (uint)(y) < SIDE ? (quad) * SIDE + (y) : -1))
#define WRITE(to, quad, x, y, value) write_imagef(to, (int2)(x, (quad) * SIDE + (y)), value)
#else
#define SOURCE const global float4* restrict
#define TARGET global float4*
#define READ(from, quad, x, y) \
  ((uint)(x) < SIDE && (uint)(y) < SIDE ? from[((quad) * SIDE + (y)) * SIDE + (x)] : (float4)(0))
#define WRITE(to, quad, x, y, value) to[((quad) * SIDE + (y)) * SIDE + (x)] = value
#endif

#define FIND_PLACE                            \
  const int item = get_global_id(0);          \
  if (item >= QUADS * SIDE * SIDE) return;    \
  const int x = item % SIDE;                  \
  const int y = item / SIDE % SIDE;           \
  const int quad = item / SIDE / SIDE

kernel void depthwise(SOURCE input, const global float4* restrict weights, TARGET output) {
  FIND_PLACE;
  float4 sum = 0;
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) {
    sum += weights[quad * 9 + tap] * READ(input, quad, x + tap % 3 - 1, y + tap / 3 - 1);
  }
  WRITE(output, quad, x, y, sum);
}

kernel void direct(SOURCE input, const global float4* restrict weights, TARGET output) {
  FIND_PLACE;
  float4 sum = 0;
  weights += quad * QUADS * 36;
  for (int from = 0; from < QUADS; ++from) {
#pragma unroll
    for (int tap = 0; tap < 9; ++tap, weights += 4) {
      const float4 pixel = READ(input, from, x + tap % 3 - 1, y + tap / 3 - 1);
      sum += pixel.x * weights[0] + pixel.y * weights[1] + pixel.z * weights[2] +
             pixel.w * weights[3];
    }
  }
  WRITE(output, quad, x, y, sum);
}
