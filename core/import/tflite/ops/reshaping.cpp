// The operators that rearrange, repeat or join tensors, and those that read shapes.
#include <algorithm>

#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

/// The axes whose length may be other than 1, in this order.
Dims long_axes(const Shape& shape, Order order) {
  std::erase_if(order, [&](int64_t axis) { return shape[static_cast<size_t>(axis)] == 1; });
  return order;
}

/// `plain` is input 0, reshaped in the file's order. If that only adds or drops axes of length 1
/// of an image, as around a convolution in one dimension, the channels stay second.
Operand keeping_channels_first(const Call& call, const Term& plain) {
  const Operand& x = call.operand(0);
  if (!plain.facts().ranked || plain.facts().rank() < 3 || x.order.size() < 3 ||
      x.order != channels_first(x.order.size())) {
    return plain;
  }
  const Order order = channels_first(plain.facts().rank());
  const Shape& before = x.value.facts().shape;
  const Shape& after = plain.facts().shape;
  const Dims sources = long_axes(before, positions_in(x.order, file_order(x.order.size())));
  const Dims targets = long_axes(after, file_order(order.size()));
  if (sources.size() != targets.size()) return plain;
  Terms dims(order.size(), 1);
  for (size_t i = 0; i < sources.size(); ++i) {
    const int64_t position = position_in(order, targets[i]);
    const bool keeps_role =
        (position == 0) == (sources[i] == 0) && (position == 1) == (sources[i] == 1);
    if (!keeps_role || known_dim(x.value, sources[i]) != known_dim(plain, targets[i])) return plain;
    dims[static_cast<size_t>(position)] = call.dim(x.value, sources[i]);
  }
  return {call.reshape(x.value, dims), order};
}

Operands expand_dims(const Call& call) {
  return {
      keeping_channels_first(call, call.op("Unsqueeze", {call.stored(0), call.integer_list(1)}))};
}

Operands reshape(const Call& call) {
  if (call.has(1) && call.rank(1) == 1 && sdk::is_integer(call.operand(1).value.dtype())) {
    return {keeping_channels_first(call, call.reshape(call.stored(0), {call.integers(1)}))};
  }
  Dims dims = numbers(or_defaults(call.entry().options_as_new_shape()).values());
  if (dims == Dims{0}) dims.clear();  // how old files write a scalar
  return {keeping_channels_first(call, call.reshape(call.stored(0), {Builder::integers(dims)}))};
}

Operands squeeze(const Call& call) {
  const Dims axes = numbers(or_defaults(call.entry().options_as_squeezed_axes()).values());
  if (axes.empty()) return {call.op("Squeeze", {call.stored(0)})};
  const Dims positions = positions_in(call.order(0), axes);
  return {{call.squeeze(call.operand(0).value, positions),
           without_positions(call.order(0), positions)}};
}

/// Only the order changes.
Operands transpose(const Call& call) {
  Order permutation = call.constants(1, "the permutation");
  const Order held = call.order(0);
  for (int64_t& axis : permutation) axis = static_cast<int64_t>(normalise_axis(axis, held.size()));
  if (!std::ranges::is_permutation(permutation, held))
    invalid("the permutation does not name each axis once");
  return {{call.operand(0).value, positions_in(permutation, held)}};
}

Operands concatenate(const Call& call) {
  const schema::Concat& options = or_defaults(call.entry().options_as_concat());
  const size_t count = std::max<size_t>(call.operands().size(), 1);
  const Order order = call.common_order(0, count);
  Terms parts;
  for (size_t i = 0; i < count; ++i) parts.push_back(call.real(i, order));
  const Term y =
      call.concat(parts, order.empty() ? options.axis() : position_in(order, options.axis()));
  return {{activate(call, y, options.activation()), order}};
}

Operands pack(const Call& call) {
  Terms parts = {call.stored(0)};
  for (size_t i = 1; i < call.operands().size(); ++i) parts.push_back(call.stored(i));
  return {call.stack(parts, or_defaults(call.entry().options_as_pack()).axis())};
}

Operands tile(const Call& call) {
  const Order order = call.order(0);
  const Terms counts = call.elements(1);
  if (counts.size() != order.size())
    invalid("it has {} counts for {} axes", counts.size(), order.size());
  Terms ordered;
  for (const int64_t axis : order) ordered.push_back(counts[static_cast<size_t>(axis)]);
  return {{call.op("Tile", {call.operand(0).value, call.list(ordered)}), order}};
}

Operands reverse_sequence(const Call& call) {
  const schema::ReverseSequence& options = or_defaults(call.entry().options_as_reverse_sequence());
  Order order = positions_in(file_order(call.rank(0)), {options.time_axis(), options.batch_axis()});
  if (order[0] == order[1]) invalid("its two axes are the same");
  for (const int64_t axis : file_order(call.rank(0))) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  return {{call.op("ReverseSequence", {call.stored(0, order), call.integers(1)}), order}};
}

Operands shape(const Call& call) {
  const Operand& x = call.operand(0);
  if (x.order.empty()) return {call.shape(x.value)};
  Terms dims;
  for (const int64_t axis : positions_in(x.order, file_order(x.order.size())))
    dims.push_back(call.dim(x.value, axis));
  return {call.list(dims)};
}

Operands broadcast_shapes(const Call& call) {
  const Term first = call.fill(TENON_BOOL, 0, {call.integer_list(0)});
  return {call.shape(call.expand(first, {call.integer_list(1)}))};
}

// ---- Between space and the batch ---------------------------------------------------------------

/// Input 1 has the sizes of the blocks, and input 2 a margin before and after each of their axes.
struct BatchBlocks {
  explicit BatchBlocks(const Call& call)
      : sizes(call.constants(1, "the block's shape")),
        margins(call.elements(2)),
        order(call.image_order(0, sizes.size())) {
    if (sizes.empty() || margins.size() != 2 * sizes.size() || std::ranges::min(sizes) < 1) {
      invalid("its blocks or its margins are wrong");
    }
  }

  /// From [batch, channels, blocks, size, ...] to [size..., batch, channels, blocks...].
  Dims sizes_first() const {
    Dims permutation;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) permutation.push_back(3 + 2 * axis);
    permutation.insert(permutation.end(), {0, 1});
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) permutation.push_back(2 + 2 * axis);
    return permutation;
  }

  Dims sizes;
  Terms margins;
  Order order;
};

Operands space_to_batch(const Call& call) {
  const BatchBlocks blocks(call);
  Term x = call.real(0, blocks.order);
  Terms split = {call.shape(x, 0, 2)};
  Terms joined = {-1, call.dim(x, 1)};
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    const auto axis = static_cast<int64_t>(i) + 2;
    x = call.op("Pad", {x, call.list({blocks.margins[2 * i], blocks.margins[2 * i + 1]}), Term(),
                        call.list({axis})});
    joined.push_back(call.compute(call.dim(x, axis) / blocks.sizes[i]));
    split.insert(split.end(), {joined.back(), blocks.sizes[i]});
  }
  return {{call.reshape(call.transpose(call.reshape(x, split), blocks.sizes_first()), joined),
           blocks.order}};
}

Operands batch_to_space(const Call& call) {
  const BatchBlocks blocks(call);
  const Term x = call.stored(0, blocks.order);
  const Term split = call.reshape(x, {Builder::integers(blocks.sizes), -1, call.shape(x, 1)});
  const Dims forward = blocks.sizes_first();
  Terms joined = {-1, call.dim(x, 1)};
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    joined.push_back(call.compute(call.dim(x, static_cast<int64_t>(i) + 2) * blocks.sizes[i]));
  }
  Term y = call.reshape(call.transpose(split, positions_in(forward, file_order(forward.size()))),
                        joined);
  for (size_t i = 0; i < blocks.sizes.size(); ++i) {
    y = call.slice(y, static_cast<int64_t>(i) + 2, blocks.margins[2 * i],
                   joined[i + 2] - blocks.margins[2 * i + 1]);
  }
  return {{y, blocks.order}};
}

}  // namespace

void add_reshaping(Converters& table) {
  table["BATCH_TO_SPACE_ND"] = batch_to_space;
  table["BROADCAST_ARGS"] = broadcast_shapes;
  table["BROADCAST_TO"] = [](const Call& call) {
    return Operands{call.expand(call.stored(0), {call.integer_list(1)})};
  };
  table["CONCATENATION"] = concatenate;
  table["EXPAND_DIMS"] = expand_dims;
  table["PACK"] = pack;
  table["RANK"] = [](const Call& call) { return Operands{Term(call.rank(0))}; };
  table["RESHAPE"] = reshape;
  table["REVERSE_SEQUENCE"] = reverse_sequence;
  table["SHAPE"] = shape;
  table["SPACE_TO_BATCH_ND"] = space_to_batch;
  table["SQUEEZE"] = squeeze;
  table["TILE"] = tile;
  table["TRANSPOSE"] = transpose;
}

}  // namespace tenon::core::tflite
