// The gathers: a work-item to a word of dtype W, of which a slice has `slice`.

KERNEL void gather(INPUT(W, data), OUTPUT(W, y), Index slice, Index items, PICK_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(data);
  LOCATE(y);
  const Index item = get_global_id(0);
  if (item >= items) return;
  const Index source = PICK(item / slice);
  // Later steps still run after a fault, and must not meet stale bytes.
  y[item] = source < 0 ? REPEAT(W, 0) : data[source * slice + item % slice];
}
