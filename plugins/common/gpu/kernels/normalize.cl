// LayerNormalization, and without SUBTRACTS_MEAN RMSNormalization: a team to a row. The scale and
// the bias are the epilogue. The statistics, of dtype STASH, are stored where they are wanted.

KERNEL void normalize_rows(OUTPUT(T, x), OUTPUT(T, y), OUTPUT(STASH, means),
                           OUTPUT(STASH, inverses), int2 wanted, float epsilon,
                           TEAM_PARAMETERS EPILOGUE_PARAMETERS) {
  SHARED float shared[LARGEST_GROUP];
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  LOCATE(means);
  LOCATE(inverses);
  const Team team = JOIN_TEAM();

  float mean = 0;
#if SUBTRACTS_MEAN
  FOR_LANE(team, i) mean += LOAD(T, x, team.first + i);
  COMBINE_LANES(team, shared, mean, ADD);
  mean /= (float)size;
#endif

  // A second pass, since the mean of squares less the squared mean cancels.
  float squares = 0;
  FOR_LANE(team, i) {
    const float deviation = LOAD(T, x, team.first + i) - mean;
    squares += deviation * deviation;
  }
  COMBINE_LANES(team, shared, squares, ADD);
  const float inverse = 1 / sqrt(squares / (float)size + epsilon);

  FOR_LANE(team, i) {
    const Index index = team.first + i;
    STORE(T, y, index, EPILOGUE((LOAD(T, x, index) - mean) * inverse, index, i));
  }
  if (team.is_leader && wanted.x) STORE(STASH, means, team.line, mean);
  if (team.is_leader && wanted.y) STORE(STASH, inverses, team.line, inverse);
}
