// Depthwise convolution in channels-last. A thread makes an octet of channels for a patch of
// PATCH_Y x PATCH_X pixels, whose windows share loads. The weights are [tap][channel].

struct Problem {
  Divisor channel_octets;
  Divisor patches_x;
  Divisor patches_y;
  int width, height;
  int output_width, output_height;
  int pad_x, pad_y;
  int items;
};

constexpr int span_x = (PATCH_X - 1) * STRIDE_X + (KERNEL_X - 1) * DILATION_X + 1;
constexpr int span_y = (PATCH_Y - 1) * STRIDE_Y + (KERNEL_Y - 1) * DILATION_Y + 1;

// The tap that lies `distance` from the start of a window, or -1.
TENON_FUNCTION constexpr int tap_at(int distance, int dilation, int kernel) {
  const bool is_tap = distance >= 0 && distance % dilation == 0 && distance / dilation < kernel;
  return is_tap ? distance / dilation : -1;
}

// Adds one line of the input, which meets one row of the weights, to a row of the patch.
TENON_FUNCTION void add_line(Floats (&sums)[PATCH_X], const OCTET(T) (&line)[span_x],
                             const STORED(T) * weights, int channels) {
  UNROLLED for (int tap = 0; tap < KERNEL_X; ++tap) {
    const OCTET(T) weight = OCTET(T)::load(weights + tap * channels);
    UNROLLED for (int x = 0; x < PATCH_X; ++x) {
      UNROLLED for (int i = 0; i < 8; ++i) {
        sums[x][i] += line[x * STRIDE_X + tap * DILATION_X][i] * weight[i];
      }
    }
  }
}

KERNEL __launch_bounds__(128) void depthwise(INPUT(T, x), const STORED(T) * weights, OUTPUT(T, y),
                                             Problem problem OPERAND_PARAMETERS) {
  LOCATE(x);
  LOCATE(y);
  const int item = get_global_id(0);
  const Division patch_and_octet = divide(item, problem.channel_octets);
  const Division band_and_x = divide(patch_and_octet.quotient, problem.patches_x);
  const Division image_and_y = divide(band_and_x.quotient, problem.patches_y);
  const int channels = (int)problem.channel_octets.value * 8;
  const int channel = patch_and_octet.remainder * 8;
  const int2 corner = make_int2(band_and_x.remainder * PATCH_X, image_and_y.remainder * PATCH_Y);
  const int left = corner.x * STRIDE_X - problem.pad_x;
  const int top = corner.y * STRIDE_Y - problem.pad_y;
  const Index first_line = (Index)image_and_y.quotient * problem.height + top;
  x += (first_line * problem.width + left) * channels + channel;
  const auto index_of = [&](int down, int across) {
    const int row = min(corner.y + down, problem.output_height - 1);
    const int column = min(corner.x + across, problem.output_width - 1);
    const Index line = (Index)image_and_y.quotient * problem.output_height + row;
    return (line * problem.output_width + column) * channels + channel;
  };
  AWAIT_INPUTS();
  if (item >= problem.items) return;

  Floats sums[PATCH_Y][PATCH_X] = {};
  UNROLLED for (int down = 0; down < span_y; ++down) {
    OCTET(T) line[span_x] = {};
    UNROLLED for (int across = 0; across < span_x; ++across) {
      if ((uint)(top + down) < problem.height && (uint)(left + across) < problem.width) {
        line[across] = OCTET(T)::load(x + ((Index)down * problem.width + across) * channels);
      }
    }
    UNROLLED for (int row = 0; row < PATCH_Y; ++row) {
      const int tap = tap_at(down - row * STRIDE_Y, DILATION_Y, KERNEL_Y);
      if (tap >= 0)
        add_line(sums[row], line, weights + tap * KERNEL_X * channels + channel, channels);
    }
  }

  UNROLLED for (int down = 0; down < PATCH_Y; ++down) {
    UNROLLED for (int across = 0; across < PATCH_X; ++across) {
      Floats& sum = sums[down][across];
      sum = apply_expression(sum, LOAD_OPERANDS(index_of(down, across), channel));
    }
  }
  UNROLLED for (int down = 0; down < PATCH_Y; ++down) {
    UNROLLED for (int across = 0; across < PATCH_X; ++across) {
      if (corner.y + down < problem.output_height && corner.x + across < problem.output_width) {
        OCTET(T)::store(y + index_of(down, across), sums[down][across]);
      }
    }
  }
}
