// Applies, in place, the bias and the part of an epilogue that a library has not. The channels are
// the last axis in memory, and a thread takes WIDTH of them, 1 or 4.

KERNEL void finish(OUTPUT(T, y), INPUT(T, bias), Index items, Index channels EPILOGUE_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(y);
  LOCATE(bias);
  const Index item = get_global_id(0);
  if (item >= items) return;
  const Index index = item * WIDTH;
  const Index channel = (UnsignedIndex)index % (UnsignedIndex)channels;
#if WIDTH == 4
  float4 sums = HAS_SUMS ? LOAD4(T, y, index) : SPLAT(T)(0);
  if (HAS_BIAS) sums = sums + LOAD4(T, bias, channel);
  STORE4(T, y, index, EPILOGUE4(sums, index, channel, 1));
#else
  float sum = HAS_SUMS ? LOAD(T, y, index) : 0;
  if (HAS_BIAS) sum += LOAD(T, bias, channel);
  STORE(T, y, index, EPILOGUE(sum, index, channel));
#endif
}
