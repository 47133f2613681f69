// Copies an image into channels-last order, with zeros around it and after its channels. A thread
// makes one octet; the last may pass the end.

struct Padding {
  int channels, width, height;
  int padded_channels, padded_width, padded_height;
  int left, top;
};

// `strides` are the source's, along image, channel, y and x.
KERNEL void pad_image(INPUT(T, x), OUTPUT(T, y), Padding padding, Index4 strides, Index images,
                      Index count) {
  LOCATE(x);
  LOCATE(y);
  const UnsignedIndex octet = get_global_id(0);
  const UnsignedIndex pixel = octet * 8 / padding.padded_channels;
  const UnsignedIndex line = pixel / padding.padded_width;
  int channel = octet * 8 % padding.padded_channels;
  int column = pixel % padding.padded_width;
  int row = line % padding.padded_height;
  Index image = line / padding.padded_height;
  AWAIT_INPUTS();
  if (octet * 8 >= count) return;

  Floats values;
  UNROLLED for (int i = 0; i < 8; ++i) {
    const int down = row - padding.top;
    const int across = column - padding.left;
    const bool is_inside = image < images && channel < padding.channels &&
                           (uint)down < padding.height && (uint)across < padding.width;
    const Index offset =
        image * strides.x + channel * strides.y + down * strides.z + across * strides.w;
    values[i] = is_inside ? LOAD(T, x, offset) : 0;
    const auto carries = [](int& digit, int base) {
      digit = digit + 1 == base ? 0 : digit + 1;
      return digit == 0;
    };
    image += carries(channel, padding.padded_channels) && carries(column, padding.padded_width) &&
             carries(row, padding.padded_height);
  }
  OCTET(T)::store(y + octet * 8, values);
}
