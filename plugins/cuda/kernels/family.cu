// Copies regions that have the same axes, from a table of their offsets, in words of dtype W.
//
// A warp copies a stretch of one region. Neighbouring warps take the same stretch of each region in
// turn, so that the pieces of a concatenation's rows are written at about the same time.

struct Member {
  Index input;  // among SOURCES
  Index source;
  Index target;
};

KERNEL void copy_family(OUTPUT(W, y), const Member* members, Divisor member_count, Index count,
                        List<StepAxis, RANK> axes SOURCE_PARAMETERS) {
  const Division warp = divide(get_global_id(0) / 32, member_count);
  const Member member = members[warp.remainder];
  const STORED(W)* const sources[] = {SOURCES};
  const STORED(W)* x = sources[0];
  UNROLLED for (int i = 1; i < sizeof sources / sizeof *sources; ++i) {
    if (member.input == i) x = sources[i];
  }
  AWAIT_INPUTS();
  LOCATE(y);

  const Index start = warp.quotient * 32 * WORDS + threadIdx.x % 32;
  STORED(W) words[WORDS];
  Index targets[WORDS];
  UNROLLED for (int i = 0; i < WORDS; ++i) {
    const Offsets offsets = offsets_of(min(start + i * 32, count - 1), axes);
    words[i] = x[member.source + offsets.source];
    targets[i] = member.target + offsets.target;
  }
  UNROLLED for (int i = 0; i < WORDS; ++i) {
    if (start + i * 32 < count) y[targets[i]] = words[i];
  }
}
