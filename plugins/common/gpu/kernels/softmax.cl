// Softmax, or its logarithm: a team reads each line three times, the last two from cache.

KERNEL void softmax(OUTPUT(T, x), OUTPUT(T, y), int is_log, TEAM_PARAMETERS) {
  SHARED Sum shared[LARGEST_GROUP];
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Team team = JOIN_TEAM();

  Sum highest = -INFINITY;
  FOR_LANE(team, i) highest = fmax(highest, LOAD(T, x, team.first + i * inner));
  COMBINE_LANES(team, shared, highest, fmax);

  Sum total = 0;
  FOR_LANE(team, i) total += exp(LOAD(T, x, team.first + i * inner) - highest);
  COMBINE_LANES(team, shared, total, ADD);

  const Sum scale = is_log ? log(total) : 1 / total;
  FOR_LANE(team, i) {
    const Index index = team.first + i * inner;
    const Sum shifted = LOAD(T, x, index) - highest;
    STORE(T, y, index, is_log ? shifted - scale : exp(shifted) * scale);
  }
}
