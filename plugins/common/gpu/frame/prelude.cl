// What every kernel may use: tensors as parameters, and loads and stores for each dtype.
//
// `t` is a dtype's tag, or a macro for one (Source::dtype). A dtype is STORED in one type and
// computed in another, its VALUE: both 16-bit floats are computed as float.
//
//   KERNEL void twice(INPUT(T, x), OUTPUT(T, y), Index count) {
//     AWAIT_INPUTS();
//     LOCATE(x);
//     LOCATE(y);
//     const Index i = get_global_id(0);
//     if (i < count) STORE(T, y, i, 2 * LOAD(T, x, i));
//   }
//
// Kernels are written in what OpenCL C and CUDA have in common, so with no vector literals and no
// swizzles. For the rest, each plugin puts a dialect before this file, which provides:
//
//   KERNEL, FIXED_GROUP(size)  qualifiers of a kernel, the second for one with a single group size
//   GLOBAL, LOCAL, RESTRICT    qualifiers of pointers
//   SHARED                     the qualifier of an array in local memory
//   AWAIT_INPUTS()             comes before a kernel touches a tensor, where launches may overlap
//   get_global_id, get_group_id, get_local_id, get_local_size, barrier(CLK_LOCAL_MEM_FENCE),
//   INFINITY, atomic_xchg and atomic_max of int, and mad of float and of float4, as in OpenCL C
//   make_int2, make_int3, make_int4 and make_float4, as in CUDA
//   +, -, * and / between two vectors of one of those four types
//   read_half(p), read_half4(p), write_half(p, x), write_half4(p, x)
//                              float or float4 from and to float16 at a ushort pointer

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)

// A place in a tensor, or a count of elements.
#if IS_WIDE
typedef long Index;
typedef ulong UnsignedIndex;
typedef struct {
  long x, y, z, w;
} Index4;
#else
typedef int Index;
typedef uint UnsignedIndex;
typedef int4 Index4;
#endif

#define STORED(t) PASTE(stored_, t)
#define VALUE(t) PASTE(value_, t)
#define VALUE4(t) PASTE(value4_, t)
#define QUAD(t) PASTE(quad_, t)
#define SPLAT(t) PASTE(splat_, t)
#define LOWEST(t) PASTE(lowest_, t)()
#define HIGHEST(t) PASTE(highest_, t)()
#define LOAD(t, tensor, i) PASTE(load_, t)(tensor, i)
#define STORE(t, tensor, i, value) PASTE(store_, t)(tensor, i, value)
// Elements i to i + 3 of a dense tensor, where i is a multiple of 4.
#define LOAD4(t, tensor, i) PASTE(load4_, t)(tensor, i)
#define STORE4(t, tensor, i, value) PASTE(store4_, t)(tensor, i, value)

// What Launch::input, output and scratch pass: a buffer and an offset in bytes, which LOCATE adds.
// No byte that a kernel reads through an INPUT may be written by it; use OUTPUT for such a tensor.
// Only a kernel's own parameters are RESTRICT, since Oclgrind cannot run an inlined function's.
#define INPUT(t, name) const GLOBAL STORED(t)* RESTRICT name, ulong name##_offset
#define OUTPUT(t, name) GLOBAL STORED(t)* name, ulong name##_offset
#define LOCATE_AT(name, element) name += (long)(name##_offset / sizeof(*name)) + (element)
#define LOCATE(name) name += name##_offset / sizeof(*name)

#define DEFINE_TYPES(t, stored, value, value4, lowest, highest)             \
  typedef stored stored_##t;                                                \
  typedef value value_##t;                                                  \
  typedef value4 value4_##t;                                                \
  TENON_FUNCTION value lowest_##t(void) { return lowest; }                  \
  TENON_FUNCTION value highest_##t(void) { return highest; }                \
  TENON_FUNCTION value4 quad_##t(value x, value y, value z, value w) {      \
    value4 quad;                                                            \
    quad.x = x;                                                             \
    quad.y = y;                                                             \
    quad.z = z;                                                             \
    quad.w = w;                                                             \
    return quad;                                                            \
  }                                                                         \
  TENON_FUNCTION value4 splat_##t(value x) { return quad_##t(x, x, x, x); }

// `read` and `write` are expressions in p, i and x.
#define DEFINE_ACCESS(t, width, read, write)                                                    \
  TENON_FUNCTION value##width##_##t load##width##_##t(const GLOBAL stored_##t* p, Index i) {    \
    return read;                                                                                \
  }                                                                                             \
  TENON_FUNCTION void store##width##_##t(GLOBAL stored_##t* p, Index i, value##width##_##t x) { \
    write;                                                                                      \
  }

#define DEFINE_PLAIN(t, type, type4, lowest, highest) \
  DEFINE_TYPES(t, type, type, type4, lowest, highest) \
  DEFINE_ACCESS(t, , p[i], p[i] = x)                  \
  DEFINE_ACCESS(t, 4, *(const GLOBAL type4*)(p + i), *(GLOBAL type4*)(p + i) = x)

// A vector of these would need more than the 16 bytes to which every dense tensor is aligned.
#define DEFINE_LONG(t, type, lowest, highest) \
  typedef struct {                            \
    type x, y, z, w;                          \
  } four_##t;                                 \
  DEFINE_PLAIN(t, type, four_##t, lowest, highest)

DEFINE_PLAIN(f32, float, float4, -INFINITY, INFINITY)
DEFINE_PLAIN(i8, signed char, char4, -0x80, 0x7F)
DEFINE_PLAIN(i16, short, short4, -0x8000, 0x7FFF)
DEFINE_PLAIN(i32, int, int4, ~0x7FFFFFFF, 0x7FFFFFFF)
DEFINE_PLAIN(u8, uchar, uchar4, 0, 0xFF)
DEFINE_PLAIN(u16, ushort, ushort4, 0, 0xFFFF)
DEFINE_PLAIN(u32, uint, uint4, 0, ~0u)
DEFINE_LONG(i64, long, ~0x7FFFFFFFFFFFFFFFl, 0x7FFFFFFFFFFFFFFFl)
DEFINE_LONG(u64, ulong, 0, ~0ul)
#ifdef TENON_HAS_DOUBLE
DEFINE_LONG(f64, double, -INFINITY, INFINITY)
#endif

// A word that is only ever copied, or made of one repeated byte.
typedef uint4 stored_u128;
#define REPEAT(t, byte) PASTE(repeat_, t)((uint)(byte) * 0x01010101u)
#define repeat_u8(bytes) (uchar)(bytes)
#define repeat_u16(bytes) (ushort)(bytes)
#define repeat_u32(bytes) (bytes)
#define repeat_u64(bytes) ((bytes) * 0x100000001ul)
#define repeat_u128(bytes) splat_u32(bytes)

DEFINE_TYPES(f16, ushort, float, float4, -INFINITY, INFINITY)
DEFINE_ACCESS(f16, , read_half(p + i), write_half(p + i, x))
DEFINE_ACCESS(f16, 4, read_half4(p + i), write_half4(p + i, x))

TENON_FUNCTION float4 from_bfloats(ushort4 bits) {
  return make_float4(tenon_from_bfloat(bits.x), tenon_from_bfloat(bits.y),
                     tenon_from_bfloat(bits.z), tenon_from_bfloat(bits.w));
}

DEFINE_TYPES(bf16, ushort, float, float4, -INFINITY, INFINITY)
DEFINE_ACCESS(bf16, , tenon_from_bfloat(p[i]), p[i] = tenon_to_bfloat(x))
DEFINE_ACCESS(bf16, 4, from_bfloats(load4_u16(p, i)),
              store4_u16(p, i, quad_u16(tenon_to_bfloat(x.x), tenon_to_bfloat(x.y),
                                        tenon_to_bfloat(x.z), tenon_to_bfloat(x.w))))

// One axis's share of an offset, for element `index` of a row-major walk. `axis` holds the
// elements that one step along it spans, its size, and its stride.
TENON_FUNCTION Index axis_offset(Index index, Index4 axis) {
  return (Index)((UnsignedIndex)index / (UnsignedIndex)axis.x % (UnsignedIndex)axis.y) * axis.z;
}

// What Launch::walk passes: a table of such axes.
#define WALK(name) const GLOBAL Index4* RESTRICT name, int name##_rank
#define WALK_OFFSET(name, index) walk_offset(index, name, name##_rank)

TENON_FUNCTION Index walk_offset(Index index, const GLOBAL Index4* axes, int rank) {
  Index offset = 0;
  for (int i = 0; i < rank; ++i) offset += axis_offset(index, axes[i]);
  return offset;
}

// What Launch::fault passes.
typedef struct {
  long index;
  long size;
  int is_set;
} Fault;

// An index from data, which counts from the end if it is negative. One that is out of range gives
// -1 and fails the run.
TENON_FUNCTION Index checked_index(long index, Index size, GLOBAL Fault* fault) {
  if (index >= -(long)size && index < size) return (Index)(index < 0 ? index + size : index);
  if (atomic_xchg(&fault->is_set, 1) == 0) {
    fault->size = size;
    fault->index = index;
  }
  return -1;
}
