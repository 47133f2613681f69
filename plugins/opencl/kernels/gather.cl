// The gathers: a work-item to a word of dtype W, of which a slice has `slice`.

kernel void gather(INPUT(W, data), OUTPUT(W, y), int slice, int items, PICK_PARAMETERS) {
  LOCATE(data);
  LOCATE(y);
  const int item = get_global_id(0);
  if (item >= items) return;
  const int source = PICK(item / slice);
  // Later steps still run after a fault, and must not meet stale bytes.
  y[item] = source < 0 ? (STORED(W))(0) : data[source * slice + item % slice];
}
