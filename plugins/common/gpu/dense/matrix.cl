// What the two factors of a tiled product have in common.
//
// A factor has a `depth` axis, along which the product sums, and an `outer` axis: the rows of A or
// the columns of B. It is read in quads of four elements, in one of these ways.

#define ACROSS 0         // quads along the outer axis, with any strides
#define ACROSS_ALIGNED 1 // the same in one load
#define DEEP 2           // quads along the depth, with any strides
#define DEEP_ALIGNED 3   // the same in one load
#define PANELS 4         // packed as [outer / PANEL, depth, PANEL]
#define IMAGE 5          // packed as an image: a quad to a pixel, and a line to each step in depth
#define WINDOWS 6        // the pixels under a convolution's window, as [channel, tap] by position

#define ITEMS_ACROSS (COLUMNS / 4 / COLUMN_QUADS)
#define ITEMS_DOWN (ROWS / 4 / ROW_QUADS)
#define SLICE_ITEMS (ITEMS_ACROSS * ITEMS_DOWN)
#define ITEMS (SLICE_ITEMS * SLICES)

// A factor's share of a tile in local memory, and the quads of it that each work-item fetches.
// Quads along the depth are stored transposed, and the padding spreads them over the banks.
#define IS_DEEP(reading) ((reading) == DEEP || (reading) == DEEP_ALIGNED)
#define PITCH(width, reading) ((width) + (IS_DEEP(reading) ? 4 : 0))
#define FETCHES(width) (((width) * DEPTH / 4 + ITEMS - 1) / ITEMS)

typedef struct {
  int4 batch_axes[BATCH_AXES];
  int size;  // of the outer axis
  int outer_stride;
  int depth_stride;
  int panel_stride;
} Matrix;

// Where a work-item reads a factor: what stays the same at every depth.
typedef struct {
  int first;  // the tile's start on the outer axis
  int offsets[4];
  int3 corners[4];  // of windows
} Cursor;

TENON_FUNCTION int batch_offset(Matrix matrix, int batch) {
  if (batch == 0) return 0;
  int offset = 0;
  UNROLLED for (int i = 0; i < BATCH_AXES; ++i) offset += axis_offset(batch, matrix.batch_axes[i]);
  return offset;
}

#ifdef TAPS
#define WINDOW_PARAMETER , Window window
#define WINDOW_ARGUMENT , window
#else
#define WINDOW_PARAMETER
#define WINDOW_ARGUMENT
#endif
