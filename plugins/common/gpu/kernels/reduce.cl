// Reduce: a team folds the elements of each output. One macro KIND_... names the kind.

#if defined(KIND_max)
#define IDENTITY LOWEST(T)
#define COMBINE HIGHER
#elif defined(KIND_min)
#if IS_BOOL
#define IDENTITY 1
#else
#define IDENTITY HIGHEST(T)
#endif
#define COMBINE LOWER
#elif defined(KIND_prod)
#define IDENTITY 1
#define COMBINE MULTIPLY
#else
#define IDENTITY 0
#define COMBINE ADD
#endif

TENON_FUNCTION Sum term(Sum x, Sum shift) {
#if defined(KIND_sum_square) || defined(KIND_l2)
  return MULTIPLY(x, x);
#elif defined(KIND_l1)
  return x < 0 ? MULTIPLY(x, -1) : x;
#elif defined(KIND_log_sum_exp)
  return exp(x - shift);
#else
  return x;
#endif
}

TENON_FUNCTION Sum finish(Sum total, Sum shift, Index terms) {
#if defined(KIND_mean)
  return !IS_FLOAT && terms == 0 ? 0 : total / (Sum)terms;
#elif defined(KIND_l2)
  return sqrt(total);
#elif defined(KIND_log_sum_exp)
  return log(total) + shift;
#else
  return total;
#endif
}

// `kept` leads from an output to its first element. From there the elements are `inner` apart,
// unless `reduced` has axes.
KERNEL void reduce(INPUT(T, x), OUTPUT(T, y), WALK(kept), WALK(reduced),
                   TEAM_PARAMETERS EPILOGUE_PARAMETERS) {
  SHARED Sum shared[LARGEST_GROUP];
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Team team = JOIN_TEAM();
  const Index first = WALK_OFFSET(kept, team.line);
#define ELEMENT(i) LOAD(T, x, first + (reduced_rank == 0 ? i * inner : WALK_OFFSET(reduced, i)))

  Sum shift = 0;
#if defined(KIND_log_sum_exp)
  shift = -INFINITY;
  FOR_LANE(team, i) shift = fmax(shift, ELEMENT(i));
  COMBINE_LANES(team, shared, shift, fmax);
  if (isinf(shift)) shift = 0;
#endif

  Sum total = IDENTITY;
  FOR_LANE(team, i) {
    const Sum next = term(ELEMENT(i), shift);
    total = COMBINE(total, next);
  }
  COMBINE_LANES(team, shared, total, COMBINE);
  if (team.is_leader) STORE(T, y, team.line, EPILOGUE(finish(total, shift, size), team.line, 0));
}
