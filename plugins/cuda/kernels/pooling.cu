// What the pools share: the running totals of WIDTH neighbouring channels.

typedef Pack<STORED(T), WIDTH> Channels;

#if IS_MAX
#define IDENTITY (-INFINITY)
#else
#define IDENTITY 0.0f
#endif

// A NaN wins.
TENON_FUNCTION float combine(float a, float b) {
#if !IS_MAX
  return a + b;
#elif __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

struct Totals {
  __device__ Totals() { UNROLLED for (float& lane : lanes) lane = IDENTITY; }

  __device__ void add(const Channels& channels) {
    UNROLLED for (int i = 0; i < WIDTH; ++i) lanes[i] =
        combine(lanes[i], LOAD(T, channels.lanes, i));
  }

  float lanes[WIDTH];
};
