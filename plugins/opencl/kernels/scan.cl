// CumSum and CumProd, by COMBINE and IDENTITY. Each lane of a team totals a run of the line, and
// then goes over it again, starting from the totals of the lanes before it.

kernel void scan(INPUT(T, x), OUTPUT(T, y), int is_exclusive, int is_reversed, TEAM_PARAMETERS) {
  local Sum totals[LARGEST_GROUP];
  LOCATE(x);
  LOCATE(y);
  const Team team = JOIN_TEAM();
  const int run = (team.size + lanes - 1) / lanes;
  const int begin = team.lane * run;
  const int end = min(begin + run, team.size);
#define PLACE(i) (team.first + (is_reversed ? size - 1 - i : i) * inner)

  Sum total = IDENTITY;
  for (int i = begin; i < end; ++i) total = COMBINE(total, LOAD(T, x, PLACE(i)));
  const int id = get_local_id(0);
  totals[id] = total;
  barrier(CLK_LOCAL_MEM_FENCE);

  total = IDENTITY;
  for (int back = team.lane; back > 0; --back) {
    total = COMBINE(total, totals[id - back * team.spacing]);
  }
  for (int i = begin; i < end; ++i) {
    const Sum before = total;
    total = COMBINE(total, LOAD(T, x, PLACE(i)));
    STORE(T, y, PLACE(i), is_exclusive ? before : total);
  }
}
