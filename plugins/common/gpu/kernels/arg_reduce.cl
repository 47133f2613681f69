// ArgReduce: a team finds the place of each line's extreme. BEATS compares two values.

typedef struct {
  Sum value;
  Index index;  // -1 before any element
} Candidate;

TENON_FUNCTION bool replaces(Candidate next, Candidate best, int prefers_last) {
  if (next.index < 0 || best.index < 0) return best.index < 0;
  if (BEATS(best.value, next.value)) return false;
  return BEATS(next.value, best.value) || (next.index > best.index) == prefers_last;
}

#define BETTER(a, b) (replaces(b, a, prefers_last) ? (b) : (a))

KERNEL void arg_reduce(INPUT(T, x), OUTPUT(i64, y), int prefers_last, TEAM_PARAMETERS) {
  SHARED Candidate shared[LARGEST_GROUP];
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Team team = JOIN_TEAM();
  Candidate best = {0, -1};
  FOR_LANE(team, i) {
    const Candidate next = {LOAD(T, x, team.first + i * inner), i};
    best = BETTER(best, next);
  }
  COMBINE_LANES(team, shared, best, BETTER);
  if (team.is_leader) y[team.line] = best.index;
}
