// Octets: eight neighbouring elements, which a thread loads, computes and stores together.
//
// An OCTET(t) holds them as they are stored, so that a load need not be waited for until an element
// is read. The address of one is a multiple of 16 bytes.

#define OCTET(t) PASTE(Octet_, t)
#define PACK(t) PASTE(pack_, t)

template <class Value>
struct Lanes {
  Value lanes[8];

  __device__ Value operator[](int i) const { return lanes[i]; }
  __device__ Value& operator[](int i) { return lanes[i]; }
};

using Floats = Lanes<float>;

template <float (*widen)(ushort), uint (*pack)(float, float)>
struct NarrowOctet {
  uint4 words;

  static __device__ NarrowOctet load(const ushort* source) { return {*(const uint4*)source}; }

  static __device__ void store(ushort* target, const Floats& x) {
    write_pack<4>((uint*)target,
                  {pack(x[0], x[1]), pack(x[2], x[3]), pack(x[4], x[5]), pack(x[6], x[7])});
  }

  __device__ float operator[](int i) const {
    const uint word = i < 2 ? words.x : i < 4 ? words.y : i < 6 ? words.z : words.w;
    return widen((ushort)(word >> i % 2 * 16));
  }
};

using Octet_f16 = NarrowOctet<tenon_from_half, pack_f16>;
using Octet_bf16 = NarrowOctet<tenon_from_bfloat, pack_bf16>;

struct Octet_f32 : Floats {
  static __device__ Octet_f32 join(float4 low, float4 high) {
    return {{{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}}};
  }

  static __device__ Octet_f32 load(const float* source) {
    return join(*(const float4*)source, *(const float4*)(source + 4));
  }

  static __device__ void store(float* target, const Floats& x) {
    write_pack<4>(target, {x[0], x[1], x[2], x[3]});
    write_pack<4>(target + 4, {x[4], x[5], x[6], x[7]});
  }
};

// Elements `index` to `index` + 7 of a walk, wherever they lie.
#define GATHER_OCTET(t, tensor, walk, index)                                                       \
  [&] {                                                                                            \
    Lanes<VALUE(t)> octet;                                                                         \
    UNROLLED for (int i = 0; i < 8; ++i) octet[i] = LOAD(t, tensor, WALK_OFFSET(walk, index + i)); \
    return octet;                                                                                  \
  }()

// Formula 7.1.26 of Abramowitz and Stegun, which errs by under 1e-6: ample for a 16-bit result.
TENON_FUNCTION float quick_erfc(float x) {
  const float t = quick_reciprocal(1 + 0.3275911f * fabsf(x));
  const float series =
      0.254829592f +
      t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  const float tail = t * series * quick_exp(-x * x);
  return x < 0 ? 2 - tail : tail;
}
