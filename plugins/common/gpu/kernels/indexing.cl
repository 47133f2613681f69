// Where the indices of any gather or scatter point. Offsets count slices of the data.
//
// Pick number i starts from the walk `base`. Its tuple of indices, of dtype I, is number
// i % tuple_count, and moves along the walk `indexed`.

#define PICK_PARAMETERS \
  INPUT(I, indices), WALK(base), WALK(indexed), Index tuple_count, GLOBAL Fault* fault
#define PICK(i)                                                                                \
  pick(WALK_OFFSET(base, i),                                                                   \
       indices + indices_offset / sizeof(*indices) + (i) % tuple_count * indexed_rank, indexed, \
       indexed_rank, fault)

// -1 if an index is out of range.
TENON_FUNCTION Index pick(Index offset, const GLOBAL STORED(I)* tuple, const GLOBAL Index4* axes,
                          int rank, GLOBAL Fault* fault) {
  for (int axis = 0; axis < rank; ++axis) {
    const Index checked = checked_index(tuple[axis], axes[axis].y, fault);
    if (checked < 0) return -1;
    offset += checked * axes[axis].z;
  }
  return offset;
}
