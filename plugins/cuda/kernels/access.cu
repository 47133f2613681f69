// Accesses of up to 16 bytes, and division by a number that the host has prepared.

#define UNROLLED _Pragma("unroll")

// Neighbouring elements, which move in one access where they are 16 bytes or fewer.
template <class Element, int count>
struct alignas(sizeof(Element) * count < 16 ? sizeof(Element) * count : 16) Pack {
  Element lanes[count];
};

// `first` is aligned as the pack is.
template <int count, class Element>
TENON_FUNCTION Pack<Element, count> read_pack(const Element* first) {
  return *reinterpret_cast<const Pack<Element, count>*>(first);
}

// The compiler may split a plain store of 16 bytes, but leaves the intrinsic whole.
template <int count, class Element>
TENON_FUNCTION void write_pack(Element* first, const Pack<Element, count>& pack) {
  if constexpr (sizeof pack == sizeof(uint4)) {
    uint4 words;
    memcpy(&words, &pack, sizeof pack);
    __stwb(reinterpret_cast<uint4*>(first), words);
  } else {
    *reinterpret_cast<Pack<Element, count>*>(first) = pack;
  }
}

// divisor.hpp derives it.
struct Divisor {
  long value;
  ulong fraction;
  long shift;
};

struct Division {
  Index quotient;
  Index remainder;
};

// `number` is not negative.
TENON_FUNCTION Division divide(Index number, const Divisor& divisor) {
#if IS_WIDE
  const UnsignedIndex high = __umul64hi(number, divisor.fraction + 1);
#else
  const UnsignedIndex high = __umulhi(number, (uint)(divisor.fraction >> 32) + 1);
#endif
  const Index quotient = (high + number) >> (int)divisor.shift;
  return {quotient, number - quotient * (Index)divisor.value};
}

// An array as a kernel's parameter. Where the compiler knows an entry's number, it costs no load.
template <class Entry, int count>
struct List {
  Entry entries[count];

  __device__ const Entry& operator[](int i) const { return entries[i]; }
};
