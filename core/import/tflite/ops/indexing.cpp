// The operators that read or write at indices which come from data.
#include <algorithm>
#include <limits>

#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

/// Moves the axes from `middle` up to `end` to `begin`.
Order rotated(size_t rank, size_t begin, size_t middle, size_t end) {
  Order order = file_order(rank);
  std::rotate(order.data() + begin, order.data() + middle, order.data() + end);
  return order;
}

/// The first axes of the data and of the indices go together.
Operand gather_by_batch(const Call& call, size_t axis, size_t batch_rank) {
  if (batch_rank > axis || batch_rank > call.rank(1)) invalid("batch_dims is out of range");
  const Term x = call.stored(0, rotated(call.rank(0), batch_rank, axis, axis + 1));
  const Term y =
      call.op("GatherND", {x, call.unsqueeze(call.stored(1), {-1})}, {{"batch_dims", batch_rank}});
  return {y, rotated(y.facts().rank(), batch_rank, axis, axis + call.rank(1) - batch_rank)};
}

Operands gather(const Call& call) {
  const schema::Gather& options = or_defaults(call.entry().options_as_gather());
  if (options.batch_rank() != 0) {
    const int64_t batch_rank =
        options.batch_rank() + (options.batch_rank() < 0 ? std::ssize(call.order(1)) : 0);
    return {gather_by_batch(call, normalise_axis(options.axis(), call.rank(0)),
                            static_cast<size_t>(batch_rank))};
  }
  const Term indices =
      call.operand(1).value.dtype() == TENON_INT32 ? call.stored(1) : call.integers(1);
  if (call.rank(1) != 1) return {call.gather(call.stored(0), options.axis(), indices)};
  const Order order = call.order(0);
  return {{call.gather(call.operand(0).value, position_in(order, options.axis()), indices), order}};
}

/// A later pass leaves a quantised table as it is, and dequantises the rows that are read.
Operands look_up(const Call& call) {
  const bool gives_floats = sdk::is_float(call.declared_output(0).dtype());
  if (gives_floats) refuse_unsigned_weights(call.operand(1).value);
  return {call.gather(gives_floats ? call.weights(1) : call.stored(1), 0, call.stored(0))};
}

Operands scatter(const Call& call) {
  const Term updates = call.real(1);
  const Term zeros = call.fill(updates.dtype(), 0, {call.integer_list(2)});
  return {call.op("ScatterND", {zeros, call.integers(0), updates},
                  {{"reduction", updates.dtype() == TENON_BOOL ? "max" : "add"}})};
}

Operands sparse_to_dense(const Call& call) {
  const Term indices =
      call.rank(0) == 2 ? call.integers(0) : call.reshape(call.integers(0), {-1, 1});
  const Term background =
      call.expand(call.scalar(call.stored(3), "the default"), {call.integer_list(1)});
  return {call.op("ScatterND",
                  {background, indices, call.expand(call.stored(2), {call.dim(indices, 0)})})};
}

/// Combines the rows that have the same id. Those with a negative one go to a row that is dropped.
Term combine_segments(const Call& call, const char* reduction, double identity, const Term& count) {
  const Term data = call.stored(0);
  const Term ids = call.integers(1);
  const Term rows = call.compute(count);
  const Term places = select(ids < 0, 0, ids + 1);
  const Term start = call.expand(cast(identity, data.dtype()),
                                 {rows + 1, call.shape(data, std::ssize(call.order(1)))});
  const Term all =
      call.op("ScatterND", {start, call.unsqueeze(places, {-1}), data}, {{"reduction", reduction}});
  return call.slice(all, 0, 1);
}

Converter unsorted_segments(const char* reduction, double identity) {
  return [=](const Call& call) -> Operands {
    return {
        combine_segments(call, reduction, identity, call.scalar(call.integers(2), "the count"))};
  };
}

Operands segment_sum(const Call& call) {
  return {
      combine_segments(call, "add", 0, maximum(call.reduce_all("max", call.integers(1)), -1) + 1)};
}

/// Writes `patch` into `x` on the axes from `axis` on. A start is moved so that the patch fits.
Term write_patch(const Call& call, const Term& x, const Term& patch, const Terms& starts,
                 int64_t axis) {
  while (axis < std::ssize(starts) && known_dim(x, axis) == known_dim(patch, axis)) ++axis;
  if (axis == std::ssize(starts)) return patch;
  const Term length = call.dim(patch, axis);
  const Term start = clamp(starts[static_cast<size_t>(axis)], 0, call.dim(x, axis) - length);
  const Term places = call.compute(call.range(length) + start);
  const Term band = write_patch(call, call.gather(x, axis, places), patch, starts, axis + 1);
  const Term indices = call.expand(call.along(places, x, axis), {call.shape(band)});
  return call.op("ScatterElements", {x, indices, band}, {{"axis", axis}});
}

Operands update_slice(const Call& call) {
  const Terms starts = call.elements(2);
  if (call.rank(0) != starts.size() || call.rank(1) != starts.size())
    invalid("its operands' ranks differ");
  return {write_patch(call, call.stored(0), call.stored(1), starts, 0)};
}

Operands one_hot(const Call& call) {
  const int64_t axis = or_defaults(call.entry().options_as_one_hot_axis()).value();
  const Term indices = call.unsqueeze(call.integers(0), {axis});
  const Term classes =
      call.along(call.range(call.scalar(call.integers(1), "the depth")), indices, axis);
  return {select(equal(indices, classes), call.scalar(call.stored(2), "the value for on"),
                 call.scalar(call.stored(3), "the value for off"))};
}

Operands make_diagonal(const Call& call) {
  const Term column = call.unsqueeze(call.stored(0), {-1});
  return {select(equal(call.positions(column, -2), call.range(call.dim(column, -2))), column, 0)};
}

Operands set_diagonal(const Call& call) {
  const Term x = call.stored(0);
  const Term diagonal = call.stored(1);
  const Term columns = call.positions(x, -1);
  const Term row = call.gather(diagonal, -1, minimum(columns, call.dim(diagonal, -1) - 1));
  return {select(equal(call.positions(x, -2), columns), call.unsqueeze(row, {-2}), x)};
}

Operands unique(const Call& call) {
  const Values found =
      call.builder().add_many("Unique", {call.stored(0).value()}, {{"sorted", 0}}, 3);
  return {Term(found[0]), Term(found[2])};
}

}  // namespace

void add_indexing(Converters& table) {
  constexpr double largest = std::numeric_limits<float>::max();
  table["DYNAMIC_UPDATE_SLICE"] = update_slice;
  table["EMBEDDING_LOOKUP"] = look_up;
  table["GATHER"] = gather;
  table["GATHER_ND"] = [](const Call& call) {
    return Operands{call.op("GatherND", {call.stored(0), call.integers(1)})};
  };
  table["MATRIX_DIAG"] = make_diagonal;
  table["MATRIX_SET_DIAG"] = set_diagonal;
  table["ONE_HOT"] = one_hot;
  table["SCATTER_ND"] = scatter;
  table["SEGMENT_SUM"] = segment_sum;
  table["SPARSE_TO_DENSE"] = sparse_to_dense;
  table["UNIQUE"] = unique;
  table["UNSORTED_SEGMENT_MAX"] = unsorted_segments("max", -largest);
  table["UNSORTED_SEGMENT_MIN"] = unsorted_segments("min", largest);
  table["UNSORTED_SEGMENT_PROD"] = unsorted_segments("mul", 1);
  table["UNSORTED_SEGMENT_SUM"] = unsorted_segments("add", 0);
  table["WHERE"] = [](const Call& call) {
    return Operands{call.transpose(call.op("NonZero", {call.stored(0)}), {1, 0})};
  };
}

}  // namespace tenon::core::tflite
