// The scatters without a reduction, where the last update of a slice wins. It runs three times: to
// clear the claims on the slices that are picked, to claim them, and to copy the winners' words.

KERNEL void scatter(INPUT(W, updates), OUTPUT(W, y), OUTPUT(i32, claims), int pass, Index slice,
                    Index items, PICK_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(updates);
  LOCATE(y);
  LOCATE(claims);
  const Index item = get_global_id(0);
  if (item >= items) return;
  const Index update = item / slice;
  const Index target = PICK(update);
  if (target < 0) return;
  if (pass == 0) {
    atomic_xchg(claims + target, -1);
  } else if (pass == 1) {
    atomic_max(claims + target, (int)update);
  } else if (claims[target] == update) {
    y[target * slice + item % slice] = updates[item];
  }
}
