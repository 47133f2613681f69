// The scatters without a reduction, where the last update of a slice wins. It runs three times: to
// clear the claims on the slices that are picked, to claim them, and to copy the winners' words.

kernel void scatter(INPUT(W, updates), OUTPUT(W, y), OUTPUT(i32, claims), int pass, int slice,
                    int items, PICK_PARAMETERS) {
  LOCATE(updates);
  LOCATE(y);
  LOCATE(claims);
  const int item = get_global_id(0);
  if (item >= items) return;
  const int update = item / slice;
  const int target = PICK(update);
  if (target < 0) return;
  if (pass == 0) {
    atomic_xchg(claims + target, -1);
  } else if (pass == 1) {
    atomic_max(claims + target, update);
  } else if (claims[target] == update) {
    y[target * slice + item % slice] = updates[item];
  }
}
