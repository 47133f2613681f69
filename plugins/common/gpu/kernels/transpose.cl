// Transposes a batch of matrices of dtype W: a group to a tile, which passes through local memory
// so that reads and writes both run along rows.
//
// The source has `height` rows of `width` elements, `source_step` apart; the target has `width`
// rows, `target_step` apart. The two walks lead to each matrix.

KERNEL void transpose_tiles(INPUT(W, x), OUTPUT(W, y), WALK(sources), WALK(targets), Index source,
                            Index target, Index height, Index width, Index source_step, Index target_step) {
  // The extra column spreads a column over the memory banks.
  SHARED STORED(W) tile[TILE][TILE + 1];
  AWAIT_INPUTS();
  LOCATE(x);
  LOCATE(y);
  const Index across = (width + TILE - 1) / TILE;
  const Index down = (height + TILE - 1) / TILE;
  const Index group = get_group_id(0);
  const Index left = group % across * TILE;
  const Index top = group / across % down * TILE;
  source += WALK_OFFSET(sources, group / across / down) + top * source_step + left;
  target += WALK_OFFSET(targets, group / across / down) + left * target_step + top;

  for (int i = get_local_id(0); i < TILE * TILE; i += get_local_size(0)) {
    const int row = i / TILE;
    const int column = i % TILE;
    if (top + row < height && left + column < width) {
      tile[row][column] = x[source + row * source_step + column];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < TILE * TILE; i += get_local_size(0)) {
    const int row = i % TILE;
    const int column = i / TILE;
    if (top + row < height && left + column < width) {
      y[target + column * target_step + row] = tile[row][column];
    }
  }
}
