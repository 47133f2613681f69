// The sliding window of a convolution, as Footprint defines and passes it.
//
// KERNEL_X, STRIDE_X and DILATION_X, and the same for Y and Z, are constants. A missing axis has
// size 1, and IS_VOLUME says whether there is a Z axis.

typedef struct {
  int4 input;  // x, y, z and their product
  int4 output;
  int4 pad;
} Window;

#define TAPS (KERNEL_X * KERNEL_Y * KERNEL_Z)
#define STRIDES make_int3(STRIDE_X, STRIDE_Y, STRIDE_Z)
#define PADS(window) make_int3(window.pad.x, window.pad.y, window.pad.z)

#if TAPS <= 49
#define UNROLL_TAPS UNROLLED
#else
#define UNROLL_TAPS
#endif

TENON_FUNCTION int3 position_of(uint pixel, int4 size) {
  const uint line = pixel / size.x;
  const uint z = IS_VOLUME ? line / size.y : 0;
  return make_int3(pixel - line * size.x, line - z * size.y, z);
}

TENON_FUNCTION int pixel_at(int3 position, int4 size) {
  return (position.z * size.y + position.y) * size.x + position.x;
}

TENON_FUNCTION bool is_inside(int3 position, int4 size) {
  return ((uint)position.x < (uint)size.x) & ((uint)position.y < (uint)size.y) &
         (!IS_VOLUME | ((uint)position.z < (uint)size.z));
}

// How far a tap lies from the window's first.
TENON_FUNCTION int3 tap_shift(uint tap) {
  return make_int3(tap % KERNEL_X * DILATION_X, tap / KERNEL_X % KERNEL_Y * DILATION_Y,
                tap / (KERNEL_X * KERNEL_Y) * DILATION_Z);
}
