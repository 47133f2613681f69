// Range. Each element is computed from its index, so rounding errors do not build up.

kernel void range(OUTPUT(T, y), Sum start, Sum delta, int count) {
  LOCATE(y);
  const int i = get_global_id(0);
  if (i >= count) return;
#if IS_FLOAT
  STORE(T, y, i, fma((Sum)i, delta, start));
#else
  STORE(T, y, i, ADD(start, MULTIPLY(i, delta)));
#endif
}
