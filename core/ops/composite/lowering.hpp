// The vocabulary in which composite ops are written.
#pragma once

#include "core/ops/pointwise/pointwise.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core {

/// Builds the lowering of one node. Operands are terms, which are computed where an op reads them:
/// compute() one that several ops read. Nothing here needs to know a dimension or a rank, and
/// what is known costs no node.
class Lowering {
 public:
  Lowering(Builder& builder, const Node& node) : builder_(&builder), node_(&node) {}

  Builder& builder() const { return *builder_; }
  const Node& node() const { return *node_; }
  const Attributes& attributes() const { return node_->attributes; }

  /// An input, which may be omitted. `role` names it in messages: "the weight".
  Term input(size_t i) const { return node_->input(i); }
  Term input(size_t i, Domain domain, std::string_view role) const;
  /// One that must have the dtype of input `like`.
  Term input_like(size_t i, size_t like, std::string_view role) const;
  /// An int32 or int64 input, as int64.
  Term index_input(size_t i, std::string_view role) const;

  /// These check the shape of a value unless it is omitted, and return it with a rank that is
  /// known. Dim::unknown() matches any dimension.
  Term with_rank(const Term& x, size_t rank, std::string_view role) const;
  Term with_shape(const Term& x, const Shape& shape, std::string_view role) const;
  /// A tensor of one element, as a scalar.
  Term scalar(const Term& x, std::string_view role) const;

  Term compute(const Term& term) const;
  Term op(std::string_view name, const Terms& inputs, Attributes attributes = {}) const;

  /// Shapes are int64 terms: a dimension is a scalar, and several are a list.
  Term dim(const Term& x, int64_t axis) const;
  Term shape(const Term& x, int64_t start = 0, int64_t end = INT64_MAX) const;
  /// Joins scalars and lists.
  Term list(const Terms& parts) const;
  /// 0, 1, ..., count - 1.
  Term range(const Term& count) const;
  /// The same integers, in a way that fails the run if one is negative or is not below `count`.
  Term below(const Term& numbers, const Term& count) const;
  /// Gives a list the axes of length 1 that make it broadcast along one axis of `x`.
  Term along(const Term& values, const Term& x, int64_t axis) const;
  /// Each element's index on one axis of `x`, ready to broadcast.
  Term positions(const Term& x, int64_t axis) const;

  /// A `shape` is joined as by list(), and a 0 in it is a length.
  Term fill(DType dtype, double number, const Terms& shape) const;
  Term reshape(const Term& x, const Terms& shape) const;
  Term expand(const Term& x, const Terms& shape) const;
  Term unsqueeze(const Term& x, const Dims& axes) const;
  Term squeeze(const Term& x, const Dims& axes) const;
  Term transpose(const Term& x, const Dims& permutation) const;
  Term concat(const Terms& parts, int64_t axis) const;
  /// Joins along a new axis.
  Term stack(const Terms& parts, int64_t axis) const;
  Term slice(const Term& x, int64_t axis, const Term& start, const Term& end = INT64_MAX,
             const Term& step = 1) const;
  /// What lies at one index of an axis, without that axis.
  Term at(const Term& x, int64_t axis, int64_t index) const;
  Term gather(const Term& x, int64_t axis, const Term& indices) const;

  Term matmul(const Term& a, const Term& b, bool transpose_b = false) const;
  /// With the `kind` of Reduce, keeping the axes; and over all axes, to a scalar.
  Term reduce(std::string_view kind, const Term& x, const Term& axes) const;
  Term reduce_all(std::string_view kind, const Term& x) const;

  /// Gets the states and one slice of each sequence; returns the next states, then any results.
  using Step = std::function<Terms(const Lowering&, const Terms&)>;
  /// Steps along axis 0 of the sequences. Returns the last states, then the stacked results.
  Terms scan(const Terms& states, const Terms& sequences, bool backwards, const Step& step) const;

 private:
  /// A dimension that is a number or that one of the node's inputs has; else absent.
  Term find_dim(Dim wanted) const;
  Values compute_all(const Terms& terms) const;

  Builder* builder_;
  const Node* node_;
};

/// Makes Op::lower. Of the terms that `lower` returns, only those of wanted outputs are computed.
std::function<Values(Builder&, const Node&)> lowering(std::function<Terms(const Lowering&)> lower);

/// float32 for the 16-bit floats, whose sums and squares overflow; any other dtype stays.
DType wide_dtype(DType dtype);
Term widen(const Term& x);

/// What is known of one dimension of a value.
Dim known_dim(const Term& x, int64_t axis);
/// The facts of one slice of a tensor.
Facts without_axis(const Facts& facts, int64_t axis);
/// An attribute that counts something, and so is 1 or more. No product of two overflows.
int64_t count_attribute(const Attributes& attributes, std::string_view name);

}  // namespace tenon::core
