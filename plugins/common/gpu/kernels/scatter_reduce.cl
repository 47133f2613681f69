// The scatters that COMBINE updates with what is there. Only the `size` picks of one line, which
// lie `inner` apart, can meet; so a work-item applies those in order, to one element of each slice.

KERNEL void scatter_reduce(INPUT(T, updates), OUTPUT(T, y), Index size, Index inner, Index slice,
                           Index items, PICK_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(updates);
  LOCATE(y);
  const Index item = get_global_id(0);
  if (item >= items) return;
  const Index line = item / slice;
  for (Index i = 0; i < size; ++i) {
    const Index update = (line / inner * size + i) * inner + line % inner;
    const Index target = PICK(update);
    if (target < 0) return;
    const Sum present = LOAD(T, y, target * slice + item % slice);
    const Sum next = LOAD(T, updates, update * slice + item % slice);
    const Sum result = COMBINE(present, next);
    STORE(T, y, target * slice + item % slice, IS_BOOL ? result != 0 : result);
  }
}
