// Ops on the spatial axes of images: unpooling, centred crops, and sampling grids.
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

/// A list attribute of `count` numbers, none of them below `least`, which is also the default.
Dims per_axis(const Attributes& attributes, std::string_view name, size_t count, int64_t least) {
  Dims numbers = attributes.integers(name);
  if (numbers.empty()) numbers.assign(count, least);
  if (numbers.size() != count) {
    invalid("{} has {} values but must have {}", name, numbers.size(), count);
  }
  for (const int64_t number : numbers) {
    if (number < least) invalid("{} holds {}; the least allowed is {}", name, number, least);
  }
  return numbers;
}

/// The indices count the elements of the smallest image that pools to the input's shape. An
/// `output_shape` pads that image at its end, as ONNX's own examples do, or bounds it. With
/// `indexes_output`, they count the elements of that shape itself.
Terms lower_max_unpool(const Lowering& g) {
  const size_t count = g.attributes().integers("kernel_shape").size();
  if (count == 0) invalid("attribute \"kernel_shape\" must be given");
  const Dims kernel = per_axis(g.attributes(), "kernel_shape", count, 1);
  const Dims strides = per_axis(g.attributes(), "strides", count, 1);
  const Dims pads = per_axis(g.attributes(), "pads", 2 * count, 0);
  const Term x = g.with_rank(g.input(0), count + 2, "the input");
  const Term indices =
      g.with_shape(g.index_input(1, "the indices"), x.facts().shape, "the indices");
  const Term wanted = g.with_shape(g.index_input(2, "output_shape"),
                                   {static_cast<int64_t>(count) + 2}, "output_shape");

  const auto side = [&](size_t i) {
    const auto axis = static_cast<int64_t>(i) + 2;
    const Term covered = (g.dim(x, axis) - 1) * strides[i] + kernel[i];
    if (!wanted.present()) return covered - pads[i] - pads[count + i];
    const Term stated = g.at(wanted, 0, axis);
    return g.attributes().flag("indexes_output") ? stated : minimum(covered, stated);
  };
  Terms frame = {g.dim(x, 0), g.dim(x, 1)};
  Term size = frame[0] * frame[1];
  for (size_t i = 0; i < count; ++i) {
    frame.push_back(g.compute(side(i)));
    size = size * frame.back();
  }
  const Term flat = g.op("ScatterElements", {g.fill(x.dtype(), 0, {size}), g.reshape(indices, {-1}),
                                             g.reshape(x, {-1})});
  const Term image = g.reshape(flat, frame);
  if (!wanted.present()) return {image};
  return {
      g.op("Pad", {image, g.list({Builder::integers(Dims(count + 2)), wanted - g.list(frame)})})};
}

/// A negative pad crops. Either way the odd element goes at the end.
Terms lower_center_crop_pad(const Lowering& g) {
  const Term x = g.input(0);
  const Dims& listed = g.attributes().integers("axes");
  const Term axes = listed.empty() ? nullptr : Builder::integers(listed);
  const Term current = axes.present() ? g.gather(g.shape(x), 0, axes) : g.shape(x);
  const Term wanted = g.with_shape(g.index_input(1, "shape"), {known_dim(current, 0)}, "shape");
  const Term growth = wanted - current;
  return {g.op("Pad", {x, g.list({growth / 2, growth - growth / 2}), {}, axes})};
}

/// Where each of `count` pixels lies between -1 and 1.
Term pixel_coordinates(const Lowering& g, const Term& count, DType dtype) {
  const Term span = g.attributes().flag("align_corners") ? maximum(count - 1, 1) : count;
  return g.compute(cast(g.range(count) * 2 + 1 - count, dtype) / span);
}

Terms lower_affine_grid(const Lowering& g) {
  const Term theta = g.with_rank(g.input(0, Domain::floats, "theta"), 3, "theta");
  const Term size = g.with_rank(g.index_input(1, "size"), 1, "size");
  const Dim rows = known_dim(theta, 1);
  const int64_t count = (rows.known() ? rows : known_dim(size, 0) - 2).value();
  if (count != 2 && count != 3) invalid("it has {} spatial axes but must have 2 or 3", count);
  require_shape(theta.facts(), {Dim::unknown(), count, count + 1}, "theta");
  require_shape(size.facts(), {count + 2}, "size");

  // The grid is [N, (D,) H, W, count]. Theta's columns weigh x, y (and z), and the last is added.
  const Term spread = g.unsqueeze(theta, count == 2 ? Dims{1, 2} : Dims{1, 2, 3});
  const Term offset = g.at(spread, -1, count);
  Term grid = widen(offset);
  for (int64_t k = 0; k < count; ++k) {
    const Term coordinates = pixel_coordinates(g, g.at(size, 0, count + 1 - k), grid.dtype());
    grid = grid + g.along(coordinates, offset, count - k) * g.at(spread, -1, k);
  }
  return {cast(grid, theta.dtype())};
}

}  // namespace

void add_geometry_ops(Ops& ops) {
  ops.push_back({.name = "MaxUnpool",
                 .inputs = {2, 3},
                 .defaults = {{"indexes_output", 0}},
                 .other_attributes = {"kernel_shape", "pads", "strides"},
                 .always_lower = true,
                 .lower = lowering(lower_max_unpool)});
  ops.push_back({.name = "CenterCropPad",
                 .inputs = {2, 2},
                 .other_attributes = {"axes"},
                 .shaping_inputs = inputs_at(1),
                 .lower = lowering(lower_center_crop_pad)});
  ops.push_back({.name = "AffineGrid",
                 .inputs = {2, 2},
                 .defaults = {{"align_corners", 0}},
                 .shaping_inputs = inputs_at(1),
                 .lower = lowering(lower_affine_grid)});
}

}  // namespace tenon::core
