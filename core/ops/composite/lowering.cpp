// Spells the vocabulary of lowerings in primitives and data movement.
#include "core/ops/composite/lowering.hpp"

#include <algorithm>

namespace tenon::core {
namespace {

/// The elements of an integer value, if all are known.
std::optional<Dims> known_integers(const Term& x) {
  const std::optional<Shape> elements = x.facts().integers();
  return elements && all_known(*elements) ? std::optional(to_dims(*elements)) : std::nullopt;
}

/// The result of arithmetic on constant integer scalars.
std::optional<int64_t> fold_integer(const Term& term) {
  if (term.dtype() != TENON_INT64 || term.least_rank() != 0) return std::nullopt;
  const Formula formula = compile(term);
  if (formula.inputs.size() != 1 || !formula.inputs[0]->constant()) return std::nullopt;
  const std::array<const Facts*, 1> inputs = {&formula.inputs[0]->facts};
  const std::optional<Shape> elements = expression_elements(formula.expression, inputs, {});
  return elements && all_known(*elements) ? std::optional(elements->at(0).value()) : std::nullopt;
}

}  // namespace

Term Lowering::input(size_t i, Domain domain, std::string_view role) const {
  if (input(i).present()) require_domain(input(i).dtype(), domain, role);
  return input(i);
}

Term Lowering::input_like(size_t i, size_t like, std::string_view role) const {
  if (input(i).present() && input(i).dtype() != input(like).dtype()) {
    invalid("{} is {} but must be {}, like input {}", role, dtype_name(input(i).dtype()),
            dtype_name(input(like).dtype()), like);
  }
  return input(i);
}

Term Lowering::index_input(size_t i, std::string_view role) const {
  if (!input(i).present()) return {};
  const DType dtype = input(i).dtype();
  if (dtype != TENON_INT32 && dtype != TENON_INT64) {
    invalid("{} is {} but must be int32 or int64", role, dtype_name(dtype));
  }
  return compute(cast(input(i), TENON_INT64));
}

Term Lowering::with_rank(const Term& x, size_t rank, std::string_view role) const {
  if (!x.present()) return x;
  if (!x.facts().ranked) return reshape(x, {reshape(shape(x), {rank})});
  if (x.facts().rank() != rank) {
    invalid("{} has the shape {} but must have rank {}", role, to_string(x.facts().shape), rank);
  }
  return x;
}

Term Lowering::find_dim(Dim wanted) const {
  if (wanted.known()) return wanted.value();
  for (const ValuePtr& value : node_->inputs) {
    if (!value) continue;
    const Shape& shape = value->facts.shape;
    const auto found = std::find(shape.begin(), shape.end(), wanted);
    if (found != shape.end()) return dim(value, found - shape.begin());
  }
  return {};
}

Term Lowering::with_shape(const Term& x, const Shape& shape, std::string_view role) const {
  if (!x.present()) return x;
  require_shape(x.facts(), shape, role);
  const Term ranked = with_rank(x, shape.size(), role);
  if (ranked.facts().constant) return ranked;
  // What cannot be checked yet is left to a Reshape, which fails the plan and copies nothing.
  Terms dims(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (ranked.facts().shape[axis] != shape[axis]) dims[axis] = find_dim(shape[axis]);
  }
  if (std::none_of(dims.begin(), dims.end(), std::mem_fn(&Term::present))) return ranked;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!dims[axis].present()) dims[axis] = dim(ranked, static_cast<int64_t>(axis));
  }
  const Term checked = reshape(ranked, dims);
  return ranked.facts().is_static() ? reshape(checked, {this->shape(ranked)}) : checked;
}

Term Lowering::scalar(const Term& x, std::string_view role) const {
  if (!x.present() || (x.facts().ranked && x.facts().shape.empty())) return x;
  if (x.facts().ranked && conflict(product(x.facts().shape), 1)) {
    invalid("{} has the shape {} but must be a scalar", role, to_string(x.facts().shape));
  }
  if (const TensorPtr& constant = x.facts().constant) {
    return make_constant(Tensor::reshaped(constant, {}));
  }
  return reshape(x, {});
}

Term Lowering::compute(const Term& term) const {
  if (term.application() != nullptr) {
    if (const std::optional<int64_t> number = fold_integer(term)) return Builder::integer(*number);
  }
  return core::compute(*builder_, term);
}

Values Lowering::compute_all(const Terms& terms) const {
  Values values;
  for (const Term& term : terms) values.push_back(compute(term).value());
  return values;
}

Term Lowering::op(std::string_view name, const Terms& inputs, Attributes attributes) const {
  return builder_->add(name, compute_all(inputs), std::move(attributes));
}

Term Lowering::dim(const Term& x, int64_t axis) const {
  const Dim known = known_dim(x, axis);
  return known.known() ? Builder::integer(known.value()) : at(op("Shape", {x}), 0, axis);
}

Term Lowering::shape(const Term& x, int64_t start, int64_t end) const {
  if (x.facts().ranked) {
    const Shape& all = x.facts().shape;
    const auto place = [rank = std::ssize(all)](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const Shape part(all.begin() + std::min(place(start), place(end)), all.begin() + place(end));
    if (all_known(part)) return Builder::integers(to_dims(part));
  }
  return op("Shape", {x}, {{"start", start}, {"end", end}});
}

Term Lowering::list(const Terms& parts) const {
  Terms pieces;
  Dims run;  // the numbers since the last part that is not known
  const auto end_run = [&] {
    if (!run.empty()) pieces.emplace_back(Builder::integers(run));
    run.clear();
  };
  for (const Term part : compute_all(parts)) {
    if (const std::optional<Dims> numbers = known_integers(part)) {
      run.insert(run.end(), numbers->begin(), numbers->end());
      continue;
    }
    end_run();
    pieces.push_back(part.facts().ranked && part.least_rank() == 0 ? unsqueeze(part, {0}) : part);
  }
  end_run();
  return pieces.empty() ? Builder::integers({}) : concat(pieces, 0);
}

Term Lowering::range(const Term& count) const {
  return op("Range", {0, count, 1});
}

Term Lowering::below(const Term& numbers, const Term& count) const {
  return gather(range(count), 0, select(numbers < 0, numbers - count, numbers));
}

Term Lowering::along(const Term& values, const Term& x, int64_t axis) const {
  const Term listed = compute(values);
  if (!x.facts().ranked && axis >= 0) {
    const Term later = shape(x, std::min<int64_t>(axis, TENON_MAX_RANK) + 1);
    return reshape(listed, {dim(listed, 0), later * 0 + 1});
  }
  const size_t rank = x.facts().ranked ? x.facts().rank() : TENON_MAX_RANK;
  Dims axes;
  for (size_t later = normalise_axis(axis, rank) + 1; later < rank; ++later) {
    axes.push_back(std::ssize(axes) + 1);
  }
  return unsqueeze(listed, axes);
}

Term Lowering::positions(const Term& x, int64_t axis) const {
  return along(range(dim(x, axis)), x, axis);
}

Term Lowering::fill(DType dtype, double number, const Terms& shape) const {
  return expand(Builder::scalar(dtype, number), shape);
}

Term Lowering::reshape(const Term& x, const Terms& shape) const {
  return op("Reshape", {x, list(shape)}, {{"allowzero", 1}});
}

Term Lowering::expand(const Term& x, const Terms& shape) const {
  return op("Expand", {x, list(shape)});
}

Term Lowering::unsqueeze(const Term& x, const Dims& axes) const {
  return axes.empty() ? compute(x) : op("Unsqueeze", {x, Builder::integers(axes)});
}

Term Lowering::squeeze(const Term& x, const Dims& axes) const {
  return axes.empty() ? compute(x) : op("Squeeze", {x, Builder::integers(axes)});
}

Term Lowering::transpose(const Term& x, const Dims& permutation) const {
  if (std::is_sorted(permutation.begin(), permutation.end())) return compute(x);
  return op("Transpose", {x}, {{"perm", permutation}});
}

Term Lowering::concat(const Terms& parts, int64_t axis) const {
  return parts.size() == 1 ? compute(parts[0]) : op("Concat", parts, {{"axis", axis}});
}

Term Lowering::stack(const Terms& parts, int64_t axis) const {
  Terms layers;
  for (const Term& part : parts) layers.push_back(unsqueeze(part, {axis}));
  return concat(layers, axis);
}

Term Lowering::slice(const Term& x, int64_t axis, const Term& start, const Term& end,
                     const Term& step) const {
  return op("Slice", {x, list({start}), list({end}), list({axis}), list({step})});
}

Term Lowering::at(const Term& x, int64_t axis, int64_t index) const {
  return gather(x, axis, index);
}

Term Lowering::gather(const Term& x, int64_t axis, const Term& indices) const {
  return op("Gather", {x, indices}, {{"axis", axis}});
}

Term Lowering::matmul(const Term& a, const Term& b, bool transpose_b) const {
  return op("MatMul", {a, b}, {{"transpose_b", transpose_b}});
}

Term Lowering::reduce(std::string_view kind, const Term& x, const Term& axes) const {
  return op("Reduce", {x, list({axes})}, {{"kind", kind}, {"noop_with_empty_axes", 1}});
}

Term Lowering::reduce_all(std::string_view kind, const Term& x) const {
  return op("Reduce", {x}, {{"kind", kind}, {"keepdims", 0}});
}

Terms Lowering::scan(const Terms& states, const Terms& sequences, bool backwards,
                     const Step& step) const {
  Node loop{.op = find_builtin_op("Scan"), .inputs = compute_all(states)};
  std::vector<Facts> facts;
  for (const ValuePtr& state : loop.inputs) facts.push_back(state->facts);
  for (const ValuePtr& sequence : compute_all(sequences)) {
    loop.inputs.push_back(sequence);
    facts.push_back(without_axis(sequence->facts, 0));
  }
  loop.bodies.push_back(builder_->body(facts, [&](Builder& inner, const Values& inputs) {
    const Lowering body(inner, *node_);
    return body.compute_all(step(body, Terms(inputs.begin(), inputs.end())));
  }));
  loop.outputs = new_values(loop.bodies[0].outputs.size());
  const int64_t direction = backwards ? 1 : 0;
  loop.attributes = {
      {"num_scan_inputs", sequences.size()},
      {"scan_input_directions", Dims(sequences.size(), direction)},
      {"scan_output_directions", Dims(loop.outputs.size() - states.size(), direction)}};
  const Values outputs = builder_->add(std::move(loop));
  return {outputs.begin(), outputs.end()};
}

std::function<Values(Builder&, const Node&)> lowering(std::function<Terms(const Lowering&)> lower) {
  return [lower = std::move(lower)](Builder& builder, const Node& node) {
    const Lowering g(builder, node);
    const Terms terms = lower(g);
    Values results(terms.size());
    for (size_t i = 0; i < terms.size(); ++i) {
      if (node.has_output(i)) results[i] = g.compute(terms[i]).value();
    }
    return results;
  };
}

DType wide_dtype(DType dtype) {
  return dtype == TENON_FLOAT16 || dtype == TENON_BFLOAT16 ? TENON_FLOAT32 : dtype;
}

Term widen(const Term& x) {
  return x.present() ? cast(x, wide_dtype(x.dtype())) : x;
}

Dim known_dim(const Term& x, int64_t axis) {
  const Facts& facts = x.facts();
  return facts.ranked ? facts.shape[normalise_axis(axis, facts.rank())] : Dim::unknown();
}

Facts without_axis(const Facts& facts, int64_t axis) {
  if (!facts.ranked) return {.dtype = facts.dtype};
  Shape shape = facts.shape;
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(normalise_axis(axis, shape.size())));
  return Facts::of(facts.dtype, std::move(shape));
}

int64_t count_attribute(const Attributes& attributes, std::string_view name) {
  const int64_t count = attributes.integer(name);
  if (count < 1) invalid("attribute \"{}\" is {} but must be 1 or more", name, count);
  return checked_count(count, 1, name);
}

}  // namespace tenon::core
