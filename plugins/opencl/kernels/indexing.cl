// Where the indices of any gather or scatter point. Offsets count slices of the data.
//
// Pick number i starts from the walk `base`. Its tuple of indices, of dtype I, is number
// i % tuple_count, and moves along the walk `indexed`.

#define PICK_PARAMETERS \
  INPUT(I, indices), WALK(base), WALK(indexed), int tuple_count, global Fault* fault
#define PICK(i) \
  pick(i, indices, indices_offset, base, base_rank, indexed, indexed_rank, tuple_count, fault)

// -1 if an index is out of range.
TENON_FUNCTION int pick(int i, PICK_PARAMETERS) {
  LOCATE(indices);
  int offset = WALK_OFFSET(base, i);
  for (int axis = 0; axis < indexed_rank; ++axis) {
    const long index = indices[i % tuple_count * indexed_rank + axis];
    const int checked = checked_index(index, indexed[axis].y, fault);
    if (checked < 0) return -1;
    offset += checked * indexed[axis].z;
  }
  return offset;
}
