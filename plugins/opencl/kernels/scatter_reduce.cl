// The scatters that COMBINE updates with what is there. Only the `size` picks of one line, which
// lie `inner` apart, can meet; so a work-item applies those in order, to one element of each slice.

kernel void scatter_reduce(INPUT(T, updates), OUTPUT(T, y), int size, int inner, int slice,
                           int items, PICK_PARAMETERS) {
  LOCATE(updates);
  LOCATE(y);
  const int item = get_global_id(0);
  if (item >= items) return;
  const int line = item / slice;
  for (int i = 0; i < size; ++i) {
    const int update = (line / inner * size + i) * inner + line % inner;
    const int target = PICK(update);
    if (target < 0) return;
    const Sum present = LOAD(T, y, target * slice + item % slice);
    const Sum next = LOAD(T, updates, update * slice + item % slice);
    const Sum result = COMBINE(present, next);
    STORE(T, y, target * slice + item % slice, IS_BOOL ? result != 0 : result);
  }
}
