// Copies any number of regions from up to six tensors: a work-item to a word of dtype W.

typedef struct {
  int first_item;
  int input;  // -1 for zeros
  int source;
  int target;
  int first_axis;
  int rank;
} Region;

// An axis holds its size, its source stride and its target stride.
kernel void copy_regions(INPUT(W, x0), INPUT(W, x1), INPUT(W, x2), INPUT(W, x3), INPUT(W, x4),
                         INPUT(W, x5), OUTPUT(W, y), const global Region* restrict regions,
                         const global int4* restrict axes, int region_count, int items) {
  LOCATE(y);
  const int item = get_global_id(0);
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

  int2 offsets = (int2)(region.source, region.target);
  uint rest = item - region.first_item;
  for (int i = region.rank - 1; i >= 0; --i) {
    const int4 axis = axes[region.first_axis + i];
    const uint outer = i == 0 ? 0 : rest / (uint)axis.x;
    offsets += (int)(rest - outer * (uint)axis.x) * axis.yz;
    rest = outer;
  }

  STORED(W) word = 0;
#define READ_FROM(number) \
  if (region.input == number) word = (LOCATE(x##number))[offsets.x]
  READ_FROM(0);
  READ_FROM(1);
  READ_FROM(2);
  READ_FROM(3);
  READ_FROM(4);
  READ_FROM(5);
  y[offsets.y] = word;
}
