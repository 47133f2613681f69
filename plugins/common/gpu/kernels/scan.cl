// CumSum and CumProd, by COMBINE and IDENTITY. Each lane of a team totals a run of the line, and
// then goes over it again, starting from the totals of the lanes before it.

KERNEL void scan(INPUT(T, x), OUTPUT(T, y), int is_exclusive, int is_reversed, TEAM_PARAMETERS) {
  SHARED Sum totals[LARGEST_GROUP];
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Team team = JOIN_TEAM();
  const Index run = (team.size + lanes - 1) / lanes;
  const Index begin = team.lane * run;
  const Index end = min(begin + run, team.size);
#define PLACE(i) (team.first + (is_reversed ? size - 1 - i : i) * inner)

  Sum total = IDENTITY;
  for (Index i = begin; i < end; ++i) total = COMBINE(total, LOAD(T, x, PLACE(i)));
  const int id = get_local_id(0);
  totals[id] = total;
  barrier(CLK_LOCAL_MEM_FENCE);

  total = IDENTITY;
  for (int back = team.lane; back > 0; --back) {
    total = COMBINE(total, totals[id - back * team.spacing]);
  }
  for (Index i = begin; i < end; ++i) {
    const Sum before = total;
    total = COMBINE(total, LOAD(T, x, PLACE(i)));
    STORE(T, y, PLACE(i), is_exclusive ? before : total);
  }
}
