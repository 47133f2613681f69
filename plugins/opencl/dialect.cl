// The words of the shared kernels that OpenCL C spells in its own way; their prelude.cl lists them.

#define KERNEL kernel
#define FIXED_GROUP(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#define GLOBAL global
#define LOCAL local
#define RESTRICT restrict
#define SHARED local
#define AWAIT_INPUTS()

#define make_int2(x, y) ((int2)(x, y))
#define make_int3(x, y, z) ((int3)(x, y, z))
#define make_int4(x, y, z, w) ((int4)(x, y, z, w))
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))

// These need no cl_khr_fp16.
#define read_half(p) vload_half(0, (const global half*)(p))
#define read_half4(p) vloada_half4(0, (const global half*)(p))
#define write_half(p, x) vstore_half_rte(x, 0, (global half*)(p))
#define write_half4(p, x) vstorea_half4_rte(x, 0, (global half*)(p))
