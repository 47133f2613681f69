// Adds up the shares of a product whose depth was split among work-groups, always in one order.

// The channel changes every `channel_span` elements.
KERNEL void join_splits(INPUT(f32, shares), int splits, int count, int channel_span, int channels,
                        RESULT_PARAMETERS) {
  AWAIT_INPUTS();
  LOCATE(shares);
  LOCATE_RESULT;
  const int index = get_global_id(0);
  if (index >= count) return;
  float sum = 0;
#pragma unroll 4
  for (int split = 0; split < splits; ++split) sum += shares[split * count + index];
  const int channel = (uint)index / channel_span % channels;
  STORE(Y, y, index, FINISHED(sum, index, channel));
}
