// What CUDA lacks of the language of the shared kernels; their prelude.cl has the list.

#define KERNEL extern "C" __global__
#define FIXED_GROUP(size) __launch_bounds__(size)
#define GLOBAL
#define LOCAL
#define SHARED __shared__
// A load that the compiler knows to be read-only may be moved above AWAIT_INPUTS.
#define RESTRICT

// A kernel is scheduled while the one before it still runs, which hides the gap between them. This
// waits until all earlier work is done and visible, and lets the next kernel be scheduled in turn.
// Every kernel must call it, and before that may read only constants.
#if __CUDA_ARCH__ >= 900
#define AWAIT_INPUTS() \
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory")
#else
#define AWAIT_INPUTS()
#endif

#define ALONG(sizes, axis) ((axis) == 0 ? sizes.x : (axis) == 1 ? sizes.y : sizes.z)
#define get_local_id(axis) ALONG(threadIdx, axis)
#define get_local_size(axis) ALONG(blockDim, axis)
#define get_group_id(axis) ALONG(blockIdx, axis)
#define get_global_id(axis) ((ulong)get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define barrier(fence) __syncthreads()
#define atomic_xchg atomicExch
#define atomic_max atomicMax
#define INFINITY __int_as_float(0x7F800000)

#define DEFINE_OPERATOR(op)                                             \
  TENON_FUNCTION int2 operator op(int2 a, int2 b) {                     \
    return make_int2(a.x op b.x, a.y op b.y);                           \
  }                                                                     \
  TENON_FUNCTION int3 operator op(int3 a, int3 b) {                     \
    return make_int3(a.x op b.x, a.y op b.y, a.z op b.z);               \
  }                                                                     \
  TENON_FUNCTION int4 operator op(int4 a, int4 b) {                     \
    return make_int4(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w);   \
  }                                                                     \
  TENON_FUNCTION float4 operator op(float4 a, float4 b) {               \
    return make_float4(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); \
  }

DEFINE_OPERATOR(+)
DEFINE_OPERATOR(-)
DEFINE_OPERATOR(*)
DEFINE_OPERATOR(/)

TENON_FUNCTION float mad(float a, float b, float c) {
  return fmaf(a, b, c);
}

TENON_FUNCTION float4 mad(float4 a, float4 b, float4 c) {
  return make_float4(mad(a.x, b.x, c.x), mad(a.y, b.y, c.y), mad(a.z, b.z, c.z),
                     mad(a.w, b.w, c.w));
}

TENON_FUNCTION float read_half(const ushort* p) {
  return tenon_from_half(*p);
}

TENON_FUNCTION void write_half(ushort* p, float x) {
  *p = tenon_to_half(x);
}

TENON_FUNCTION float4 read_half4(const ushort* p) {
  const ushort4 bits = *(const ushort4*)p;
  return make_float4(tenon_from_half(bits.x), tenon_from_half(bits.y), tenon_from_half(bits.z),
                     tenon_from_half(bits.w));
}

TENON_FUNCTION void write_half4(ushort* p, float4 x) {
  *(ushort4*)p =
      make_ushort4(tenon_to_half(x.x), tenon_to_half(x.y), tenon_to_half(x.z), tenon_to_half(x.w));
}
