// Convolutions, pools and resizing, which work with the channels second.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

struct Window {
  Attributes attributes() const {
    if (padding != schema::Padding_same && padding != schema::Padding_valid) {
      invalid("its padding is of the unknown kind {}", int{padding});
    }
    return {{"auto_pad", padding == schema::Padding_same ? "SAME_UPPER" : "VALID"},
            {"strides", strides},
            {"dilations", dilations}};
  }

  schema::Padding padding;
  Dims strides;
  schema::Activation activation;
  Dims dilations = Dims(strides.size(), 1);
};

template <class Options>
Window plane_window(const Options& options) {
  Window window{options.padding(), {options.stride_y(), options.stride_x()}, options.activation()};
  if constexpr (requires { options.dilation_x(); }) {
    window.dilations = {options.dilation_y(), options.dilation_x()};
  }
  return window;
}

Window volume_window(const Call& call) {
  const schema::Conv3d& options = or_defaults(call.entry().options_as_conv3d());
  return {options.padding(),
          {options.stride_z(), options.stride_y(), options.stride_x()},
          options.activation(),
          {options.dilation_z(), options.dilation_y(), options.dilation_x()}};
}

/// Of an operand that has them second. Where they are not known, the file is believed.
int64_t channel_count(const Term& x, const Declared& tensor, size_t axis) {
  const Dims declared = tensor.dims();
  return known_dim(x, 1).value_or(axis < declared.size() ? declared[axis] : 1);
}

/// `filter_order` leads to outputs, inputs and then taps.
Operands convolve(const Call& call, const Window& window, const Order& filter_order) {
  const Order order = call.image_order(0, window.strides.size());
  call.image_order(1, window.strides.size());
  const Term x = call.real(0, order);
  const Term filter = product_weights(call, 1, 0, filter_order);
  const int64_t depth =
      channel_count(filter, call.declared(1), static_cast<size_t>(filter_order[1]));
  Attributes attributes = window.attributes();
  const int64_t channels = channel_count(x, call.declared(0), order.size() - 1);
  attributes.set({"group", std::max<int64_t>(channels / std::max<int64_t>(depth, 1), 1)});
  const Term y = call.op("Conv", {x, filter, call.bias(2, 0, 1)}, attributes);
  return {{activate(call, y, window.activation), order}};
}

/// For sizes that only a plan knows: all that the taps can reach, cropped as SAME padding does.
Term transposed_then_cropped(const Call& call, const Terms& operands, const Window& window,
                             const Terms& sizes) {
  Dims extra = window.strides;
  for (int64_t& each : extra) --each;
  Term y = call.op(
      "ConvTranspose", operands,
      {{"strides", window.strides}, {"dilations", window.dilations}, {"output_padding", extra}});
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto axis = static_cast<int64_t>(i) + 2;
    const Term start = call.compute(maximum(call.dim(y, axis) - extra[i] - sizes[i], 0) / 2);
    y = call.slice(y, axis, start, start + sizes[i]);
  }
  return y;
}

/// The inputs of a transposed convolution, by number.
struct TransposedInputs {
  size_t image;
  size_t bias;
};

/// `shape` is the output's. The filter is input 1, and `filter_order` leads to inputs, outputs and
/// then taps.
Operands convolve_transposed(const Call& call, TransposedInputs at, const Terms& shape,
                             const Window& window, const Order& filter_order) {
  const Order order = call.image_order(at.image, window.strides.size());
  call.image_order(1, window.strides.size());
  if (shape.size() != order.size()) invalid("the output's shape has {} axes", shape.size());
  const Terms operands = {call.real(at.image, order),
                          product_weights(call, 1, at.image, filter_order),
                          call.bias(at.bias, at.image, 1)};
  const Terms sizes(shape.begin() + 1, shape.end() - 1);
  const TensorPtr known = call.list(sizes).facts().constant;
  Term y;
  if (known) {
    Dims numbers;
    for (size_t i = 0; i < sizes.size(); ++i) numbers.push_back(known->integer(i));
    Attributes attributes = window.attributes();
    attributes.set({"auto_pad", "SAME_UPPER"});  // with VALID, there is nothing to crop
    attributes.set({"output_shape", numbers});
    y = call.op("ConvTranspose", operands, attributes);
  } else {
    y = transposed_then_cropped(call, operands, window, sizes);
  }
  return {{activate(call, y, window.activation), order}};
}

Operands pool(const Call& call, std::string_view kind, bool of_squares = false) {
  const schema::Pool& options = or_defaults(call.entry().options_as_pool());
  const Order order = call.image_order(0);
  Term x = call.real(0, order);
  if (of_squares) x = call.op("Mul", {x, x});
  Attributes attributes = plane_window(options).attributes();
  attributes.set({"kind", kind});
  attributes.set({"kernel_shape", Dims{options.height(), options.width()}});
  const auto spans = [&](int64_t axis, int64_t size, int64_t stride) {
    return known_dim(x, axis) == size &&
           (options.padding() == schema::Padding_valid || stride >= size);
  };
  const bool is_global = kind == "average" && spans(2, options.height(), options.stride_y()) &&
                         spans(3, options.width(), options.stride_x());
  Term y = is_global ? call.op("GlobalAveragePool", {x}) : call.op("Pool", {x}, attributes);
  if (of_squares) y = call.op("Sqrt", {y});
  return {{activate(call, y, options.activation()), order}};
}

void check_resize_options(const auto& options) {
  if (options.aligns_corners() && options.is_half_pixel()) {
    unsupported("it has both align_corners and half_pixel_centers");
  }
}

/// `half_pixel` names that transform for the mode.
template <class Options>
Operands resize(const Call& call, const Options& options, const char* mode,
                const char* half_pixel) {
  check_resize_options(options);
  const char* unaligned = options.is_half_pixel() ? half_pixel : "asymmetric";
  const Attributes attributes = {
      {"axes", Dims{2, 3}},
      {"mode", mode},
      {"coordinate_transformation_mode", options.aligns_corners() ? "align_corners" : unaligned},
      {"nearest_mode", options.aligns_corners() ? "round_prefer_ceil" : "floor"}};
  const Order order = call.image_order(0);
  const Terms operands = {call.real(0, order), Term(), Term(), call.integer_list(1)};
  return {{call.op("Resize", operands, attributes), order}};
}

/// The source of each index of an axis, with the coordinates computed in `Real`.
template <class Real>
Dims nearest_sources(const schema::Nearest& options, int64_t from, int64_t to) {
  const int64_t ends = options.aligns_corners() && to > 1 ? 1 : 0;
  const auto before = static_cast<Real>(from - ends);
  const auto after = static_cast<Real>(to - ends);
  Dims sources;
  for (int64_t i = 0; i < to; ++i) {
    const Real centre = static_cast<Real>(i) + (options.is_half_pixel() ? Real{0.5} : Real{0});
    // In double, dividing last keeps a whole number whole.
    const Real place =
        std::is_same_v<Real, float> ? centre * (before / after) : centre * before / after;
    const Real source = options.aligns_corners() ? std::round(place) : std::floor(place);
    sources.push_back(std::min(static_cast<int64_t>(source), from - 1));
  }
  return sources;
}

/// LiteRT's float32 ratio can put a coordinate that is exactly between two pixels on the other side
/// from Resize's. This is true if that certainly does not happen.
bool rounds_like_resize(const schema::Nearest& options, Dim from, Dim to) {
  constexpr int64_t longest = 1 << 14;
  if (from.known() && to.known() && std::max(from.value(), to.value()) <= longest) {
    return nearest_sources<float>(options, from.value(), to.value()) ==
           nearest_sources<double>(options, from.value(), to.value());
  }
  if (options.aligns_corners()) return from == to;
  const auto is_ratio = [&](int64_t power_of_two) { return from * power_of_two == to; };
  return std::ranges::any_of(std::array{1, 2, 4, 8, 16, 32}, is_ratio);
}

/// What nearest_sources<float> gives, for lengths that only a plan may know. Nothing is added to a
/// product, so no backend can fuse the two and round otherwise.
Term add_nearest_sources(const Lowering& g, const schema::Nearest& options, const Term& from,
                         const Term& to) {
  const Term ends = options.aligns_corners() ? cast(to > 1, TENON_INT64) : Term(0);
  // A GPU need not round a float32 quotient correctly.
  const Term quotient = cast(from - ends, TENON_FLOAT64) / cast(to - ends, TENON_FLOAT64);
  const Term ratio = g.compute(cast(quotient, TENON_FLOAT32));
  const Term centres = cast(g.range(to), TENON_FLOAT32) + (options.is_half_pixel() ? 0.5 : 0.0);
  const Term halves = cast(centres * 2 * ratio, TENON_INT64);
  return minimum((halves + (options.aligns_corners() ? 1 : 0)) / 2, from - 1);
}

/// Where Resize might pick other pixels than LiteRT, they are gathered.
Operands resize_to_nearest(const Call& call) {
  const schema::Nearest& options = or_defaults(call.entry().options_as_nearest());
  check_resize_options(options);
  const Order order = call.image_order(0);
  Term x = call.stored(0, order);
  const Term list = call.with_shape(call.integer_list(1), {2}, "the size");
  const Shape sizes = list.facts().integers().value_or(Shape{Dim::unknown(), Dim::unknown()});
  if (rounds_like_resize(options, known_dim(x, 2), sizes[0]) &&
      rounds_like_resize(options, known_dim(x, 3), sizes[1])) {
    return resize(call, options, "nearest", "tf_half_pixel_for_nn");
  }
  for (const int64_t axis : {3, 2}) {
    const Term length = call.at(list, 0, axis - 2);
    x = call.gather(x, axis, add_nearest_sources(call, options, call.dim(x, axis), length));
  }
  return {{x, order}};
}

Operands normalise_locally(const Call& call) {
  const schema::LocalNorm& options = or_defaults(call.entry().options_as_local_norm());
  const Order order = call.image_order(0);
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  const Attributes attributes = {{"size", size},
                                 {"alpha", options.alpha() * static_cast<double>(size)},
                                 {"beta", options.beta()},
                                 {"bias", options.bias()}};
  return {{call.op("LRN", {call.real(0, order)}, attributes), order}};
}

Operands move_blocks(const Call& call, const char* op, const schema::Integer* size) {
  const Order order = call.image_order(0);
  return {
      {call.op(op, {call.stored(0, order)}, {{"blocksize", or_defaults(size).value()}}), order}};
}

// ---- MediaPipe's custom ops --------------------------------------------------------------------

/// Their options are C structs of int32: the padding, the strides in x and y, and then for a pool
/// its width and height.
template <size_t Count>
std::array<int32_t, Count> struct_fields(const Call& call) {
  std::array<int32_t, Count> fields{};
  const Bytes bytes = call.custom_options();
  if (bytes.size() < sizeof fields) invalid("its options have only {} bytes", bytes.size());
  std::memcpy(fields.data(), bytes.data(), sizeof fields);
  return fields;
}

/// The height and width of windows that tile an image.
std::pair<int64_t, int64_t> tile_size(const Call& call) {
  const auto [padding, stride_x, stride_y, width, height] = struct_fields<5>(call);
  if (stride_x != width || stride_y != height || width < 1 || height < 1) {
    unsupported("its strides must be the size of its window");
  }
  return {height, width};
}

}  // namespace

Operands transposed_conv_with_bias(const Call& call) {
  const auto [padding, stride_x, stride_y] = struct_fields<3>(call);
  const Dims shape = call.declared_output(0).dims();
  if (!call.operand(0).value.facts().is_static()) unsupported("its input must have a fixed shape");
  return convolve_transposed(call, {0, 2}, Terms(shape.begin(), shape.end()),
                             {schema::Padding_same, {stride_y, stride_x}, schema::Activation_none},
                             {3, 0, 1, 2});
}

/// An index counts within its window, and is a float.
Operands max_pool_with_indices(const Call& call) {
  const auto [height, width] = tile_size(call);
  const Order order = call.image_order(0);
  const Term x = call.real(0, order);
  const Term planes = call.shape(x, 0, 2);
  const Term rows = call.compute(call.dim(x, 2) / height);
  const Term columns = call.compute(call.dim(x, 3) / width);
  const Term tiles =
      call.transpose(call.reshape(x, {planes, rows, height, columns, width}), {0, 1, 3, 5, 2, 4});
  const Term taps = call.reshape(tiles, {planes, height * width, rows, columns});
  const Term indices = call.op("ArgMax", {taps}, {{"axis", 2}, {"keepdims", 0}});
  const Dims size = {height, width};
  return {{call.op("MaxPool", {x}, {{"kernel_shape", size}, {"strides", size}}), order},
          {cast(indices, x.dtype()), order}};
}

Operands max_unpool(const Call& call) {
  const auto [height, width] = tile_size(call);
  const Order order = call.image_order(0);
  const Term x = call.real(0, order);
  const Term taps = call.reshape(call.range(height * width), {height, 1, width});
  const Term indices = call.unsqueeze(cast(call.stored(1, order), TENON_INT32), {3, 5});
  const Term spread = select(equal(indices, taps), call.unsqueeze(x, {3, 5}), 0);
  return {
      {call.reshape(spread, {call.shape(x, 0, 2), call.dim(x, 2) * height, call.dim(x, 3) * width}),
       order}};
}

void add_image_layers(Converters& table) {
  table["CONV_2D"] = [](const Call& call) {
    return convolve(call, plane_window(or_defaults(call.entry().options_as_conv())), {0, 3, 1, 2});
  };
  table["DEPTHWISE_CONV_2D"] = [](const Call& call) {
    return convolve(call, plane_window(or_defaults(call.entry().options_as_depthwise())),
                    {3, 0, 1, 2});
  };
  table["CONV_3D"] = [](const Call& call) {
    return convolve(call, volume_window(call), {4, 3, 0, 1, 2});
  };
  table["TRANSPOSE_CONV"] = [](const Call& call) {
    const Window window = plane_window(or_defaults(call.entry().options_as_transposed_conv()));
    return convolve_transposed(call, {2, 3}, call.elements(0), window, {3, 0, 1, 2});
  };
  table["CONV_3D_TRANSPOSE"] = [](const Call& call) {
    return convolve_transposed(call, {2, 3}, call.elements(0), volume_window(call),
                               {4, 3, 0, 1, 2});
  };
  table["AVERAGE_POOL_2D"] = [](const Call& call) { return pool(call, "average"); };
  table["MAX_POOL_2D"] = [](const Call& call) { return pool(call, "max"); };
  table["L2_POOL_2D"] = [](const Call& call) { return pool(call, "average", true); };
  table["RESIZE_BILINEAR"] = [](const Call& call) {
    return resize(call, or_defaults(call.entry().options_as_bilinear()), "linear", "half_pixel");
  };
  table["RESIZE_NEAREST_NEIGHBOR"] = resize_to_nearest;
  table["LOCAL_RESPONSE_NORMALIZATION"] = normalise_locally;
  table["DEPTH_TO_SPACE"] = [](const Call& call) {
    return move_blocks(call, "DepthToSpace", call.entry().options_as_depth_block());
  };
  table["SPACE_TO_DEPTH"] = [](const Call& call) {
    return move_blocks(call, "SpaceToDepth", call.entry().options_as_space_block());
  };
}

}  // namespace tenon::core::tflite
