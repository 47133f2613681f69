// What every kernel may use: tensors as parameters, and loads and stores for each dtype.
//
// `t` is a dtype's tag, or a macro for one (Source::dtype). A dtype is STORED in one type and
// computed in another, its VALUE: both 16-bit floats are computed as float.
//
//   kernel void twice(INPUT(T, x), OUTPUT(T, y), int count) {
//     LOCATE(x);
//     LOCATE(y);
//     const int i = get_global_id(0);
//     if (i < count) STORE(T, y, i, 2 * LOAD(T, x, i));
//   }

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)

#define STORED(t) PASTE(stored_, t)
#define VALUE(t) PASTE(value_, t)
#define VALUE4(t) PASTE(value4_, t)
#define LOWEST(t) PASTE(lowest_, t)()
#define HIGHEST(t) PASTE(highest_, t)()
#define LOAD(t, tensor, i) PASTE(load_, t)(tensor, i)
#define STORE(t, tensor, i, value) PASTE(store_, t)(tensor, i, value)
// Elements i to i + 3 of a dense tensor, where i is a multiple of 4.
#define LOAD4(t, tensor, i) PASTE(load4_, t)(tensor, i)
#define STORE4(t, tensor, i, value) PASTE(store4_, t)(tensor, i, value)

// What Launch::input, output and scratch pass: a buffer and an offset in bytes, which LOCATE adds.
// No byte that a kernel reads through an INPUT may be written by it; use OUTPUT for such a tensor.
#define INPUT(t, name) const global STORED(t)* restrict name, ulong name##_offset
#define OUTPUT(t, name) global STORED(t)* name, ulong name##_offset
#define LOCATE(name) name += name##_offset / sizeof(*name)

#define DEFINE_TYPES(t, stored, value, lowest, highest) \
  typedef stored stored_##t;                            \
  typedef value value_##t;                              \
  typedef value##4 value4_##t;                          \
  TENON_FUNCTION value lowest_##t(void) { return lowest; } \
  TENON_FUNCTION value highest_##t(void) { return highest; }

// `read` and `write` are expressions in p, i and x.
#define DEFINE_ACCESS(t, width, read, write)                                                    \
  TENON_FUNCTION value##width##_##t load##width##_##t(const global stored_##t* p, int i) {      \
    return read;                                                                                \
  }                                                                                             \
  TENON_FUNCTION void store##width##_##t(global stored_##t* p, int i, value##width##_##t x) {   \
    write;                                                                                      \
  }

// Four of these are at most 16 bytes, to which every dense tensor is aligned.
#define DEFINE_NARROW(t, type, lowest, highest) \
  DEFINE_TYPES(t, type, type, lowest, highest)  \
  DEFINE_ACCESS(t, , p[i], p[i] = x)            \
  DEFINE_ACCESS(t, 4, *(const global type##4*)(p + i), *(global type##4*)(p + i) = x)

#define DEFINE_WIDE(t, type, lowest, highest)  \
  DEFINE_TYPES(t, type, type, lowest, highest) \
  DEFINE_ACCESS(t, , p[i], p[i] = x)           \
  DEFINE_ACCESS(t, 4, vload4(0, p + i), vstore4(x, 0, p + i))

DEFINE_NARROW(f32, float, -INFINITY, INFINITY)
DEFINE_NARROW(i8, char, CHAR_MIN, CHAR_MAX)
DEFINE_NARROW(i16, short, SHRT_MIN, SHRT_MAX)
DEFINE_NARROW(i32, int, INT_MIN, INT_MAX)
DEFINE_NARROW(u8, uchar, 0, UCHAR_MAX)
DEFINE_NARROW(u16, ushort, 0, USHRT_MAX)
DEFINE_NARROW(u32, uint, 0, UINT_MAX)
DEFINE_WIDE(i64, long, LONG_MIN, LONG_MAX)
DEFINE_WIDE(u64, ulong, 0, ULONG_MAX)
#ifdef TENON_HAS_DOUBLE
DEFINE_WIDE(f64, double, -INFINITY, INFINITY)
#endif

// A word that is only ever copied.
typedef uint4 stored_u128;

DEFINE_TYPES(f16, ushort, float, -INFINITY, INFINITY)
DEFINE_ACCESS(f16, , vload_half(0, (const global half*)(p + i)),
              vstore_half_rte(x, 0, (global half*)(p + i)))
DEFINE_ACCESS(f16, 4, vloada_half4(0, (const global half*)(p + i)),
              vstorea_half4_rte(x, 0, (global half*)(p + i)))

DEFINE_TYPES(bf16, ushort, float, -INFINITY, INFINITY)
DEFINE_ACCESS(bf16, , tenon_from_bfloat(p[i]), p[i] = tenon_to_bfloat(x))
DEFINE_ACCESS(bf16, 4, as_float4(convert_uint4(load4_u16(p, i)) << 16),
              store4_u16(p, i, (ushort4)(tenon_to_bfloat(x.x), tenon_to_bfloat(x.y),
                                         tenon_to_bfloat(x.z), tenon_to_bfloat(x.w))))

// One axis's share of an offset, for element `index` of a row-major walk. `axis` holds the
// elements that one step along it spans, its size, and its stride.
TENON_FUNCTION int axis_offset(int index, int4 axis) {
  return (int)((uint)index / (uint)axis.x % (uint)axis.y) * axis.z;
}

// What Launch::walk passes: a table of such axes.
#define WALK(name) const global int4* restrict name, int name##_rank
#define WALK_OFFSET(name, index) walk_offset(index, name, name##_rank)

TENON_FUNCTION int walk_offset(int index, WALK(axes)) {
  int offset = 0;
  for (int i = 0; i < axes_rank; ++i) offset += axis_offset(index, axes[i]);
  return offset;
}

// What Launch::fault passes.
typedef struct {
  int is_set;
  int size;
  long index;
} Fault;

// An index from data, which counts from the end if it is negative. One that is out of range gives
// -1 and fails the run.
TENON_FUNCTION int checked_index(long index, int size, global Fault* fault) {
  if (index >= -(long)size && index < size) return (int)(index < 0 ? index + size : index);
  if (atomic_xchg(&fault->is_set, 1) == 0) {
    fault->size = size;
    fault->index = index;
  }
  return -1;
}
