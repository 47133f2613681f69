// Merges the products that make attention's queries, keys and values from one input.
//
// The input is then read and packed, or rounded, once, and a GPU has one launch in place of three.
// The parts of the result are only split into heads, so they are read where they lie.
#include <algorithm>
#include <map>
#include <tuple>

#include "core/ops/op.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/quantised/rules.hpp"

namespace tenon::core {
namespace {

/// (input weight + bias) * factor
struct Projection {
  int64_t width() const { return weight->facts.shape[is_transposed ? 0 : 1].value(); }

  ValuePtr input;
  ValuePtr weight;
  bool is_transposed;
  ValuePtr bias;    // may be null
  ValuePtr factor;  // may be null
  ValuePtr result;
  /// These two are a Linear's: what its weight stands for, and what it does to its input.
  std::optional<Quantisation> quantisation;
  std::string rounding;
};

/// The projections of one input.
struct Family {
  std::vector<Projection> members;
  Values parts;  // of the merged result, once it is made
};

using Readers = std::unordered_map<const Value*, std::vector<const Node*>>;

/// A graph's output is read by a null.
Readers find_readers(const Graph& graph) {
  Readers readers;
  for (const Node& node : graph.nodes) {
    for (const ValuePtr& input : node.inputs) {
      if (input && !node.op->reads_only_shapes) readers[input.get()].push_back(&node);
    }
  }
  for (const ValuePtr& output : graph.outputs) readers[output.get()].push_back(nullptr);
  return readers;
}

const Node* only_reader(const Readers& readers, const ValuePtr& value, std::string_view op) {
  const auto found = readers.find(value.get());
  if (found == readers.end() || found->second.size() != 1) return nullptr;
  const Node* reader = found->second[0];
  return reader != nullptr && reader->is(op) ? reader : nullptr;
}

/// If `op` of `result` and a constant of this shape is all that reads it, moves `result` past that
/// and gives the constant.
ValuePtr follow(const Readers& readers, ValuePtr& result, std::string_view op, const Shape& shape) {
  const Node* reader = only_reader(readers, result, op);
  if (reader == nullptr) return nullptr;
  const ValuePtr& other = reader->inputs[reader->inputs[0] == result ? 1 : 0];
  if (!other->constant() || other->facts.shape != shape) return nullptr;
  result = reader->outputs[0];
  return other;
}

bool is_split_into_heads(const Readers& readers, const ValuePtr& result) {
  const Node* split = only_reader(readers, result, "Reshape");
  return split != nullptr && split->outputs[0]->facts.shape.size() > result->facts.rank();
}

bool has_listed_zero_points(const Quantisation& quantisation) {
  return quantisation.zero_points && quantisation.zero_points->constant()->count() != 1;
}

/// Whether join_quantisations can join it to others.
bool is_joinable(const Projection& projection, const Quantisation& quantisation) {
  if (!projection.is_transposed) {
    return projection.rounding == "tensor" && !sdk::is_narrow(quantisation.dtype) &&
           (quantisation.is_per_tensor() ||
            (quantisation.axis == 1 && quantisation.block_size == 0));
  }
  const Dims& weight = projection.weight->constant()->dims();
  const bool has_blocks = quantisation.block_size > 0;
  // Such a count of rows of narrow elements ends with a whole byte.
  if (weight.size() != 2 || weight[0] % 4 != 0 || quantisation.axis != (has_blocks ? 1 : 0)) {
    return false;
  }
  Dims table = {weight[0]};
  if (has_blocks) table.push_back((weight[1] - 1) / quantisation.block_size + 1);
  return quantisation.scales->constant()->dims() == table &&
         (!has_listed_zero_points(quantisation) ||
          quantisation.zero_points->constant()->dims() == table);
}

/// The Linear, if that is all that reads a DequantizeLinear of weights.
std::optional<Projection> as_quantised_projection(const Node& node, const Readers& readers) {
  const Node* linear = only_reader(readers, node.outputs[0], "Linear");
  if (linear == nullptr || linear->inputs[1] != node.outputs[0] ||
      linear->inputs[0]->facts.shape.size() < 2 || !node.inputs[0]->constant() ||
      (linear->input(2) && !linear->inputs[2]->constant()) ||
      !is_split_into_heads(readers, linear->outputs[0])) {
    return std::nullopt;
  }
  Projection projection{.input = linear->inputs[0],
                        .weight = node.inputs[0],
                        .is_transposed = linear->attributes.flag("transpose_b"),
                        .bias = linear->input(2),
                        .result = linear->outputs[0],
                        .quantisation = Quantisation::of(node),
                        .rounding = linear->attributes.string("rounding")};
  if (!projection.quantisation || !is_joinable(projection, *projection.quantisation)) return {};
  return projection;
}

/// What the projections of one family have in common.
auto family_key(const Projection& projection) {
  const Quantisation rows = projection.is_transposed && projection.quantisation
                                ? *projection.quantisation
                                : Quantisation();
  const auto zero_point =
      has_listed_zero_points(rows) ? std::nullopt : std::optional(rows.zero_point());
  const int64_t depth = projection.weight->facts.shape[projection.is_transposed ? 1 : 0].value();
  return std::tuple(projection.input.get(), projection.is_transposed, projection.weight->dtype(),
                    depth, projection.rounding, rows.block_size, zero_point);
}

/// Constants joined along their first axis. Concat does not take narrow dtypes.
ValuePtr stacked_rows(const Values& parts) {
  Dims dims = parts[0]->constant()->dims();
  dims[0] = 0;
  for (const ValuePtr& part : parts) dims[0] += part->constant()->dims()[0];
  const auto whole = Tensor::allocate(parts[0]->dtype(), dims);
  std::byte* next = whole->data();
  for (const ValuePtr& part : parts) {
    next = std::copy_n(part->constant()->data(), part->constant()->byte_size(), next);
  }
  return make_constant(whole);
}

Quantisation join_rows(const std::vector<Projection>& members) {
  Values scales;
  Values zero_points;
  Quantisation joined;
  for (const Projection& member : members) {
    joined = member.quantisation.value_or(Quantisation());
    scales.push_back(joined.scales);
    zero_points.push_back(joined.zero_points);
  }
  joined.scales = stacked_rows(scales);
  if (has_listed_zero_points(joined)) joined.zero_points = stacked_rows(zero_points);
  return joined;
}

/// A constant of one number or of `width`, as a list of `width`; zeros for a null.
ValuePtr for_each_column(Rewriter& rewriter, const ValuePtr& numbers, DType dtype, int64_t width) {
  const ValuePtr list = rewriter.add(
      "Reshape", {numbers ? numbers : Builder::scalar(dtype, 0), Builder::integers({-1})});
  return rewriter.add("Expand", {list, Builder::integers({width})});
}

Quantisation join_quantisations(Rewriter& rewriter, const std::vector<Projection>& members) {
  if (members[0].is_transposed) return join_rows(members);
  const DType dtype = members[0].weight->dtype();
  Values scales;
  Values zero_points;
  for (const Projection& member : members) {
    const Quantisation own = member.quantisation.value_or(Quantisation());
    scales.push_back(for_each_column(rewriter, own.scales, TENON_FLOAT32, member.width()));
    zero_points.push_back(for_each_column(rewriter, own.zero_points, dtype, member.width()));
  }
  return {dtype, rewriter.add("Concat", scales, {{"axis", 0}}),
          rewriter.add("Concat", zero_points, {{"axis", 0}}), 1};
}

std::optional<Projection> as_projection(const Node& node, const Readers& readers) {
  if (node.is("DequantizeLinear")) return as_quantised_projection(node, readers);
  if (!node.is("MatMul") || node.inputs[0]->facts.shape.size() < 2) return std::nullopt;
  const ValuePtr& weight = node.inputs[1];
  if (!weight->constant() || weight->facts.rank() != 2 || !sdk::is_float(weight->dtype())) {
    return std::nullopt;
  }
  Projection projection{node.inputs[0], weight, node.attributes.flag("transpose_b"), {}, {},
                        node.outputs[0]};
  projection.bias = follow(readers, projection.result, "Add", {projection.width()});
  if (weight->dtype() == TENON_FLOAT32) {
    projection.factor = follow(readers, projection.result, "Mul", {});
  }
  if (!is_split_into_heads(readers, projection.result)) return std::nullopt;
  if (projection.factor && !is_finite_constant(projection.factor)) return std::nullopt;
  return projection;
}

class ProjectionMerger {
 public:
  explicit ProjectionMerger(const Graph& graph) { survey(graph); }

  Replacement operator()(Rewriter& rewriter, Node& node) {
    const auto found = places_.find(node.outputs[0]);
    if (found == places_.end()) return std::nullopt;
    const auto [family, index] = std::move(found->second);
    places_.erase(found);
    if (family->parts.empty()) merge(rewriter, *family);
    return Values{family->parts[index]};
  }

 private:
  struct Merged {
    ValuePtr weight;
    ValuePtr bias;
  };

  void survey(const Graph& graph) {
    const Readers readers = find_readers(graph);
    std::map<decltype(family_key({})), Family> families;
    for (const Node& node : graph.nodes) {
      for (const Graph& body : node.bodies) survey(body);
      if (std::optional<Projection> projection = as_projection(node, readers)) {
        Family& family = families[family_key(*projection)];
        family.members.push_back(std::move(*projection));
      }
    }
    for (auto& [key, family] : families) {
      if (family.members.size() < 2) continue;
      const auto shared = std::make_shared<Family>(std::move(family));
      for (size_t i = 0; i < shared->members.size(); ++i) {
        places_[shared->members[i].result] = {shared, i};
      }
    }
  }

  static Merged join(Rewriter& rewriter, const std::vector<Projection>& members) {
    Values weights;
    Values biases;
    bool has_bias = false;
    for (const Projection& member : members) {
      const auto scaled = [&](const ValuePtr& value) {
        return member.factor ? rewriter.add("Mul", {value, member.factor}) : value;
      };
      const TensorPtr zeros =
          Tensor::of_reals(member.result->dtype(), {member.width()}, std::array{0.0});
      weights.push_back(scaled(member.weight));
      biases.push_back(member.bias ? scaled(member.bias) : make_constant(zeros));
      has_bias = has_bias || member.bias;
    }
    const bool is_transposed = members[0].is_transposed;
    return {is_transposed && members[0].quantisation
                ? stacked_rows(weights)
                : rewriter.add("Concat", weights, {{"axis", is_transposed ? 0 : 1}}),
            has_bias ? rewriter.add("Concat", biases, {{"axis", 0}}) : nullptr};
  }

  static ValuePtr add_product(Rewriter& rewriter, const std::vector<Projection>& members,
                              const Merged& merged) {
    const Projection& first = members[0];
    if (first.quantisation) {
      const ValuePtr weight =
          join_quantisations(rewriter, members).add_dequantise(rewriter, merged.weight);
      return rewriter.add("Linear", {first.input, weight, merged.bias},
                          {{"rounding", first.rounding}, {"transpose_b", first.is_transposed}});
    }
    const ValuePtr product = rewriter.add("MatMul", {first.input, merged.weight},
                                          {{"transpose_b", first.is_transposed}});
    rewriter.set_origin(first.result->name, "Add");
    return merged.bias ? rewriter.add("Add", {product, merged.bias}) : product;
  }

  void merge(Rewriter& rewriter, Family& family) {
    Dims widths;
    std::vector<std::weak_ptr<Value>> sources;
    for (const Projection& member : family.members) {
      widths.push_back(member.width());
      sources.insert(sources.end(), {member.weight, member.bias, member.factor});
    }
    rewriter.set_origin(family.members[0].result->name, "MatMul");
    Merged& merged = merged_[family.members[0].is_transposed][sources];
    if (!merged.weight || !merged.weight->constant()) merged = join(rewriter, family.members);
    const ValuePtr result = add_product(rewriter, family.members, merged);
    rewriter.set_origin(family.members[0].result->name, "Split");
    family.parts = rewriter.add_many("Split", {result, Builder::integers(widths)}, {{"axis", -1}},
                                     widths.size());
    for (const Projection& member : family.members) member.weight->constant()->release_pages();
  }

  struct BySources {
    using Sources = std::vector<std::weak_ptr<Value>>;
    bool operator()(const Sources& a, const Sources& b) const {
      return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                          std::owner_less<>());
    }
  };

  /// By a projection's result: its family, and its number there.
  std::unordered_map<ValuePtr, std::pair<std::shared_ptr<Family>, size_t>> places_;
  /// Layers that share their weights share the merged ones, if both transpose them or neither does.
  std::map<bool, std::map<BySources::Sources, Merged, BySources>> merged_;
};

}  // namespace

Rewriter::Rule merge_projections(const Graph& graph) {
  return ProjectionMerger(graph);
}

}  // namespace tenon::core
