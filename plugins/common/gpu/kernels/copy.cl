// Copies any number of regions from up to six tensors: a work-item to a word of dtype W.

typedef struct {
  Index first_item;
  Index input;  // -1 for the filling
  Index source;
  Index target;
  Index first_axis;
  Index rank;
} Region;

// An axis holds its size, its source stride and its target stride.
KERNEL void copy_regions(INPUT(W, x0), INPUT(W, x1), INPUT(W, x2), INPUT(W, x3), INPUT(W, x4),
                         INPUT(W, x5), OUTPUT(W, y), const GLOBAL Region* RESTRICT regions,
                         const GLOBAL Index4* RESTRICT axes, int region_count,
                         Index items, int fill_byte) {
  AWAIT_INPUTS();
  LOCATE(y);
  const Index item = get_global_id(0);
  if (item >= items) return;

  int low = 0;
  for (int high = region_count; high - low > 1;) {
    const int middle = (low + high) / 2;
    if (regions[middle].first_item <= item) {
      low = middle;
    } else {
      high = middle;
    }
  }
  const Region region = regions[low];

  Index source = region.source;
  Index target = region.target;
  UnsignedIndex rest = item - region.first_item;
  for (int i = region.rank - 1; i >= 0; --i) {
    const Index4 axis = axes[region.first_axis + i];
    const UnsignedIndex outer = i == 0 ? 0 : rest / (UnsignedIndex)axis.x;
    const Index position = rest - outer * (UnsignedIndex)axis.x;
    source += position * axis.y;
    target += position * axis.z;
    rest = outer;
  }

  STORED(W) word = REPEAT(W, fill_byte);
#define READ_FROM(number) \
  if (region.input == number) word = (LOCATE(x##number))[source]
  READ_FROM(0);
  READ_FROM(1);
  READ_FROM(2);
  READ_FROM(3);
  READ_FROM(4);
  READ_FROM(5);
  y[target] = word;
}
