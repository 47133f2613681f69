// The operators that cut tensors or give them borders. They work in whatever order the input has.
#include <algorithm>

#include "core/import/tflite/ops/converters.hpp"

namespace tenon::core::tflite {
namespace {

Term reversed(const Lowering& g, const Term& x, int64_t axis) {
  return g.slice(x, axis, INT64_MAX, INT64_MIN, -1);
}

/// Where each of the file's axes lies in input 0.
Dims all_positions(const Call& call) {
  return positions_in(call.order(0), file_order(call.rank(0)));
}

Operands slice(const Call& call) {
  const Term starts = call.integer_list(1);
  const Term sizes = call.integer_list(2);
  const Term ends = select(sizes < 0, INT64_MAX, starts + sizes);
  const Operand& x = call.operand(0);
  return {
      {call.op("Slice", {x.value, starts, ends, Builder::integers(all_positions(call))}), x.order}};
}

/// NumPy's indexing. Each entry of the three lists is a range, one index, an ellipsis or a new
/// axis.
class StridedSlice {
 public:
  explicit StridedSlice(const Call& call)
      : call_(&call),
        options_(&or_defaults(call.entry().options_as_strided_slice())),
        starts_(call.elements(1)),
        ends_(call.elements(2)),
        steps_(call.constants(3, "the strides")),
        order_(call.order(0)),
        value_(call.operand(0).value) {
    if (ends_.size() != starts_.size() || steps_.size() != starts_.size() || starts_.size() > 31) {
      invalid("it has {} starts, {} ends and {} strides", starts_.size(), ends_.size(),
              steps_.size());
    }
  }

  Operand apply() {
    Dims new_axes;
    int64_t axis = 0;  // among those that are left of the input's
    for (size_t i = 0; i < starts_.size(); ++i) {
      if (is_set(options_->ellipsis(), i)) {
        axis = std::max(axis, std::ssize(order_) - axes_named_after(i));
      } else if (is_set(options_->new_axes(), i)) {
        new_axes.push_back(axis + std::ssize(new_axes));
      } else if (is_set(options_->dropped_axes(), i)) {
        take_index(i, position_in(order_, axis));
      } else {
        take_range(i, position_in(order_, axis++));
      }
    }
    const Operand result(value_, order_);
    return new_axes.empty() ? result : call_->unsqueeze(in_file_order(*call_, result), new_axes);
  }

 private:
  static bool is_set(int32_t mask, size_t i) { return (static_cast<uint32_t>(mask) >> i & 1) != 0; }

  int64_t axes_named_after(size_t ellipsis) const {
    int64_t count = 0;
    for (size_t i = ellipsis + 1; i < starts_.size(); ++i)
      count += is_set(options_->new_axes(), i) ? 0 : 1;
    return count;
  }

  void take_index(size_t i, int64_t position) {
    value_ = call_->gather(value_, position, is_set(options_->from_start(), i) ? 0 : starts_[i]);
    order_ = without_positions(order_, {position});
  }

  void take_range(size_t i, int64_t position) {
    const bool is_forward = steps_[i] > 0;
    Term start = starts_[i];
    Term end = options_->is_end_relative() ? start + ends_[i] : ends_[i];
    if (is_set(options_->from_start(), i)) start = is_forward ? 0 : INT64_MAX;
    if (is_set(options_->to_end(), i)) end = is_forward ? INT64_MAX : INT64_MIN;
    // Going back from before the first element gives nothing, where Slice would give that element.
    if (!is_forward && start.number().value_or(-1) < 0) {
      end = select(start + call_->dim(value_, position) < 0, INT64_MAX, end);
    }
    value_ = call_->slice(value_, position, start, end, steps_[i]);
  }

  const Call* call_;
  const schema::StridedSlice* options_;
  Terms starts_;
  Terms ends_;
  Dims steps_;
  Order order_;
  Term value_;
};

/// `sizes` may be absent, for equal parts.
Operands split(const Call& call, size_t input, size_t axis_input, const Term& sizes) {
  const Operand& x = call.operand(input);
  const int64_t axis = position_in(call.order(input), call.constant(axis_input, "the axis"));
  Operands parts;
  for (const Term part : call.builder().add_many("Split", {x.value.value(), sizes.value()},
                                                 {{"axis", axis}}, call.output_count())) {
    parts.emplace_back(part, x.order);
  }
  return parts;
}

/// One size may be -1, for what is left.
Operands split_by_sizes(const Call& call) {
  const int64_t axis = position_in(call.order(0), call.constant(2, "the axis"));
  Terms sizes = call.elements(1);
  Term rest = call.dim(call.operand(0).value, axis);
  for (const Term& size : sizes) rest = call.compute(rest - maximum(size, 0));
  for (Term& size : sizes) {
    if (size.number().value_or(-1) < 0) size = select(size < 0, rest, size);
  }
  return split(call, 0, 2, call.list(sizes));
}

Operands unpack(const Call& call) {
  const Order order = call.order(0);
  const int64_t axis = position_in(order, or_defaults(call.entry().options_as_unpack()).axis());
  Operands parts;
  for (const Term part : call.builder().add_many("Split", {call.operand(0).value.value()},
                                                 {{"axis", axis}}, call.output_count())) {
    parts.emplace_back(call.squeeze(part, {axis}), without_positions(order, {axis}));
  }
  return parts;
}

Operands reverse(const Call& call) {
  Operand x = call.operand(0);
  for (const int64_t axis : positions_in(call.order(0), call.constants(1, "the axes"))) {
    x.value = reversed(call, x.value, axis);
  }
  return {x};
}

/// Input 1 has what to add before and after each axis.
class Borders {
 public:
  explicit Borders(const Call& call) : widths_(call.elements(1)), order_(call.order(0)) {
    if (widths_.size() != 2 * order_.size()) {
      invalid("it has {} paddings for {} axes", widths_.size(), order_.size());
    }
    // A convolution is likely to follow, and can take in a border of zeros.
    const bool frames_image = order_.size() == 4 && is_empty(0) && is_empty(3);
    if (frames_image && call.operand(0).order.empty()) order_ = channels_first(4);
  }

  const Order& order() const { return order_; }
  /// These take one of the file's axes.
  const Term& before(int64_t axis) const { return widths_[2 * static_cast<size_t>(axis)]; }
  const Term& after(int64_t axis) const { return widths_[2 * static_cast<size_t>(axis) + 1]; }
  bool is_empty(int64_t axis) const {
    return before(axis).number() == 0.0 && after(axis).number() == 0.0;
  }

  /// As Pad takes them.
  Term list(const Lowering& g) const {
    Terms all;
    for (const int64_t axis : order_) all.push_back(before(axis));
    for (const int64_t axis : order_) all.push_back(after(axis));
    return g.list(all);
  }

 private:
  Terms widths_;
  Order order_;
};

Operands pad(const Call& call) {
  const Borders borders(call);
  const Term x = call.real(0, borders.order());
  const Term filler = call.has(2) ? call.scalar(call.real(2), "the constant") : Term();
  return {{call.op("Pad", {x, borders.list(call), filler}), borders.order()}};
}

Operands mirror_pad(const Call& call) {
  const Borders borders(call);
  const Order& order = borders.order();
  Term x = call.stored(0, order);
  if (!or_defaults(call.entry().options_as_repeats_edge()).value()) {
    return {{call.op("Pad", {x, borders.list(call)}, {{"mode", "reflect"}}), order}};
  }
  for (const int64_t axis : order) {
    if (borders.is_empty(axis)) continue;
    const int64_t position = position_in(order, axis);
    const Term head = reversed(call, call.slice(x, position, 0, borders.before(axis)), position);
    const Term tail = call.slice(reversed(call, x, position), position, 0, borders.after(axis));
    x = call.concat({head, x, tail}, position);
  }
  return {{x, order}};
}

}  // namespace

void add_slicing(Converters& table) {
  table["MIRROR_PAD"] = mirror_pad;
  table["PAD"] = table["PADV2"] = pad;
  table["REVERSE_V2"] = reverse;
  table["SLICE"] = slice;
  table["SPLIT"] = [](const Call& call) { return split(call, 1, 0, Term()); };
  table["SPLIT_V"] = split_by_sizes;
  table["STRIDED_SLICE"] = [](const Call& call) { return Operands{StridedSlice(call).apply()}; };
  table["UNPACK"] = unpack;
}

}  // namespace tenon::core::tflite
