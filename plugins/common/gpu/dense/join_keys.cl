// Joins the shares of an attention whose keys were split among work-groups, always in one order.

// `shares` is [line, split, size + 2]: the weighted sums, the highest score and the total weight.
KERNEL void join_keys(INPUT(f32, shares), OUTPUT(T, y), int splits, int size, int count) {
  AWAIT_INPUTS();
  LOCATE(y);
  const int index = get_global_id(0);
  if (index >= count) return;
  LOCATE_AT(shares, index / size * splits * (size + 2));
  float highest = -INFINITY;
  for (int i = 0; i < splits; ++i) highest = fmax(highest, shares[i * (size + 2) + size]);
  if (highest == -INFINITY) highest = 0;
  float sum = 0;
  float total = 0;
  for (int i = 0; i < splits; ++i, shares += size + 2) {
    const float weight = exp(shares[size] - highest);
    sum += weight * shares[index % size];
    total += weight * shares[size + 1];
  }
  STORE(T, y, index, total == 0 ? 0.0f : sum / total);
}
