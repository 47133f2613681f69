// Range. Each element is computed from its index, so rounding errors do not build up.

KERNEL void range(OUTPUT(T, y), Sum start, Sum delta, Index count) {
  AWAIT_INPUTS();
  LOCATE(y);
  const Index i = get_global_id(0);
  if (i >= count) return;
#if IS_FLOAT
  STORE(T, y, i, fma((Sum)i, delta, start));
#else
  STORE(T, y, i, ADD(start, MULTIPLY(i, delta)));
#endif
}
