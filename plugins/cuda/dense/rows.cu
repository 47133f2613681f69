// Norms and Softmax along the last axis, of the values of an expression.
//
// A TEAM of threads holds a row in registers, HELD octets each, so memory is read once. The
// expression's values have the dtype T, as have the scale and the bias, and the result has OUT.

constexpr int team_warps = (TEAM + 31) / 32;

// Combines a value from each thread of the team. Every thread of the block must call it.
template <class Combine>
TENON_FUNCTION float across_team(float value, Combine combine) {
  UNROLLED for (int distance = TEAM / team_warps / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  }
  if constexpr (team_warps > 1) {
    float* partials = (float*)shared_memory + threadIdx.x / TEAM * team_warps;
    __syncthreads();
    if (threadIdx.x % 32 == 0) partials[threadIdx.x % TEAM / 32] = value;
    __syncthreads();
    value = partials[0];
    UNROLLED for (int warp = 1; warp < team_warps; ++warp) value = combine(value, partials[warp]);
  }
  return value;
}

struct Row {
  Floats octets[HELD];
  int size;

  __device__ int column(int held) const { return (held * TEAM + threadIdx.x % TEAM) * 8; }
  __device__ bool has(int held) const { return column(held) < size; }
  // An octet that the row lacks is loaded from its end, and ignored.
  __device__ int safe_column(int held) const { return min(column(held), size - 8); }

  template <class Change>
  __device__ void change(Change to) {
    UNROLLED for (int held = 0; held < HELD; ++held) {
      UNROLLED for (int i = 0; i < 8; ++i) octets[held][i] = to(octets[held][i]);
    }
  }

  template <class Term, class Combine>
  __device__ float reduce(float identity, Term term, Combine combine) const {
    float total = identity;
    UNROLLED for (int held = 0; held < HELD; ++held) {
      float part = term(octets[held][0]);
      UNROLLED for (int i = 1; i < 8; ++i) part = combine(part, term(octets[held][i]));
      total = combine(total, has(held) ? part : identity);
    }
    return across_team(total, combine);
  }

  template <class Term>
  __device__ float sum(Term term) const {
    return reduce(0, term, [](float a, float b) { return a + b; });
  }
};

TENON_FUNCTION void normalize(Row& row, float epsilon) {
  const float share = 1.0f / row.size;
  if (SUBTRACTS_MEAN) {
    const float mean = row.sum([](float x) { return x; }) * share;
    row.change([&](float x) { return x - mean; });
  }
  const float factor = rsqrtf(row.sum([](float x) { return x * x; }) * share + epsilon);
  row.change([&](float x) { return x * factor; });
}

TENON_FUNCTION void softmax(Row& row) {
  const auto same = [](float x) { return x; };
  const auto power = [](float x) { return sizeof(STORED(OUT)) == 2 ? quick_exp(x) : expf(x); };
  const float highest = row.reduce(-INFINITY, same, [](float a, float b) { return fmaxf(a, b); });
  row.change([&](float x) { return IS_LOG ? x - highest : power(x - highest); });
  const float total = IS_LOG ? row.sum(power) : row.sum(same);
  const float adjustment = IS_LOG ? logf(total) : 1 / total;
  row.change([&](float x) { return IS_LOG ? x - adjustment : x * adjustment; });
}

// With KEEPS_VALUES, the expression's values go to `values`.
KERNEL __launch_bounds__(TEAM < 128 ? 128 : TEAM) void rows(OUTPUT(OUT, y), OUTPUT(T, values),
                                                            INPUT(T, scale), INPUT(T, bias),
                                                            Index count, int size,
                                                            float epsilon OPERAND_PARAMETERS) {
  LOCATE(y);
  LOCATE(values);
  LOCATE(scale);
  LOCATE(bias);
  const Index number = get_global_id(0) / TEAM;
  const Index start = (number < count ? number : count - 1) * size;
  Row row;
  row.size = size;
  AWAIT_INPUTS();

  OCTET(T) scales[HELD];
  OCTET(T) biases[HELD];
  UNROLLED for (int held = 0; held < HELD; ++held) {
    const int column = row.safe_column(held);
    row.octets[held] = apply_expression({}, LOAD_OPERANDS(start + column, column));
    if (HAS_SCALE) scales[held] = OCTET(T)::load(scale + column);
    if (HAS_BIAS) biases[held] = OCTET(T)::load(bias + column);
  }
  const auto is_stored = [&](int held) { return number < count && row.has(held); };
  UNROLLED for (int held = 0; held < HELD && KEEPS_VALUES; ++held) {
    if (is_stored(held)) OCTET(T)::store(values + start + row.column(held), row.octets[held]);
  }
  IS_SOFTMAX ? softmax(row) : normalize(row, epsilon);
  UNROLLED for (int held = 0; held < HELD; ++held) {
    Floats& octet = row.octets[held];
    UNROLLED for (int i = 0; i < 8; ++i) {
      if (HAS_SCALE) octet[i] *= scales[held][i];
      if (HAS_BIAS) octet[i] += biases[held][i];
    }
    if (is_stored(held)) OCTET(OUT)::store(y + start + row.column(held), octet);
  }
}
