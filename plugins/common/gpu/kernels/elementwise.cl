// Elementwise: an epilogue with nothing before it. A work-item makes WIDTH elements, 1 or 4.

KERNEL void elementwise(OUTPUT(T, y), Index items EPILOGUE_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(y);
  const Index item = get_global_id(0);
  if (item >= items) return;
#if WIDTH == 4
  STORE4(T, y, item * 4, EPILOGUE4(SPLAT(T)(0), item * 4, 0, 0));
#else
  STORE(T, y, item, EPILOGUE(0, item, 0));
#endif
}
