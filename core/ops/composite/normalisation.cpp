// The normalisations. Those of 16-bit floats compute in float32.
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

struct Moments {
  Term mean;
  Term deviation;  // of each element from the mean
  Term variance;
};

/// In two passes, since the mean of squares less the squared mean cancels.
Moments moments(const Lowering& g, const Term& input, const Term& axes) {
  const Term x = g.compute(widen(input));
  const Term mean = g.reduce("mean", x, axes);
  const Term deviation = g.compute(x - mean);
  return {mean, deviation, g.reduce("mean", deviation * deviation, axes)};
}

double epsilon(const Lowering& g) {
  return g.attributes().real("epsilon");
}

/// The axes of `x` from `first` to the last.
Term axes_from(const Lowering& g, const Term& x, int64_t first) {
  if (!x.facts().ranked && first >= 0) return g.op("Range", {first, g.op("Size", {g.shape(x)}), 1});
  const size_t rank = x.facts().ranked ? x.facts().rank() : TENON_MAX_RANK;
  Dims axes;
  for (size_t axis = normalise_axis(first, rank); axis < rank; ++axis) {
    axes.push_back(static_cast<int64_t>(axis) - static_cast<int64_t>(rank));
  }
  return Builder::integers(axes);
}

/// Input 0 of an op that takes [N, C, ...].
Term batch_input(const Lowering& g, size_t least_rank) {
  require_least_rank(g.input(0).facts(), least_rank, "the input");
  return g.input(0, Domain::floats, "the input");
}

/// The product of the dimensions after N and C.
Term spatial_size(const Lowering& g, const Term& x) {
  if (!x.facts().ranked) return g.reduce_all("prod", g.shape(x, 2));
  Term size = 1;
  for (int64_t axis = 2; axis < std::ssize(x.facts().shape); ++axis) size = size * g.dim(x, axis);
  return g.compute(size);
}

// ---- LayerNormalization and RMSNormalization ---------------------------------------------------

DType stash_dtype(const Attributes& attributes) {
  const DType dtype = dtype_attribute(attributes, "stash_type");
  require_domain(dtype, Domain::floats, "stash_type");
  return dtype;
}

void layer_types(RuleContext& context) {
  context.require_float(0);
  context.require_same_dtype({0, 1, 2});
  for (const size_t i : {1, 2}) context.set_dtype(i, stash_dtype(context.attributes()));
}

void rms_types(RuleContext& context) {
  context.require_float(0);
  context.require_float(1);
  stash_dtype(context.attributes());
  context.set_dtype(0, context.dtype(1));
}

void layer_shapes(RuleContext& context) {
  const Shape& shape = context.shape(0);
  const size_t axis = normalise_axis(context.attributes().integer("axis"), shape.size());
  for (size_t i = 1; i < context.node().op->inputs.most; ++i) {
    if (!context.has_input(i)) continue;
    require_broadcasts_to(context.shape(i), shape, i == 1 ? "the scale" : "the bias");
  }
  context.set_shape(0, shape);
  Shape statistics = shape;
  std::fill(statistics.begin() + static_cast<ptrdiff_t>(axis), statistics.end(), 1);
  for (const size_t i : {1, 2}) context.set_shape(i, statistics);
}

std::function<double(RuleContext&)> flops_per_element(double count) {
  return [count](RuleContext& context) {
    return count * static_cast<double>(product(context.shape(0)).value());
  };
}

Terms lower_layer(const Lowering& g) {
  const Term x = g.input(0);
  const auto [mean, deviation, variance] =
      moments(g, x, axes_from(g, x, g.attributes().integer("axis")));
  const Term inverse = g.compute(1 / sqrt(variance + epsilon(g)));
  Term y = deviation * inverse * g.input(1);
  if (g.input(2).present()) y = y + g.input(2);
  const DType stash = stash_dtype(g.attributes());
  return {cast(y, x.dtype()), cast(mean, stash), cast(inverse, stash)};
}

Terms lower_rms(const Lowering& g) {
  const Term x = widen(g.input(0));
  const Term axes = axes_from(g, g.input(0), g.attributes().integer("axis"));
  const Term inverse = g.compute(1 / sqrt(g.reduce("mean", x * x, axes) + epsilon(g)));
  const Term scale = g.input(1);
  return {cast(cast(x * inverse, wide_dtype(scale.dtype())) * scale, scale.dtype())};
}

// ---- Those that are a LayerNormalization of each channel or group ------------------------------

/// Normalises each of `groups` runs of `members` channels, then scales and shifts each channel.
Term normalise_groups(const Lowering& g, const Term& x, const Term& groups, const Term& members) {
  const auto per_channel = [&](size_t i, std::string_view role) {
    const Term values = g.with_shape(g.input_like(i, 0, role), {known_dim(x, 1)}, role);
    return g.reshape(values, {groups, members, 1});
  };
  const Term grouped = g.reshape(x, {g.dim(x, 0), groups, members, spatial_size(g, x)});
  const Term y =
      g.op("LayerNormalization", {grouped, per_channel(1, "the scale"), per_channel(2, "the bias")},
           {{"axis", 2}, {"epsilon", epsilon(g)}});
  return g.reshape(y, {g.shape(x)});
}

Terms lower_instance(const Lowering& g) {
  const Term x = batch_input(g, 2);
  return {normalise_groups(g, x, g.dim(x, 1), 1)};
}

Terms lower_group(const Lowering& g) {
  const Term x = batch_input(g, 2);
  const int64_t groups = count_attribute(g.attributes(), "num_groups");
  const int64_t channels = known_dim(x, 1).value_or(groups);
  if (channels % groups != 0) invalid("{} channels do not divide into {} groups", channels, groups);
  return {normalise_groups(g, x, groups, g.compute(g.dim(x, 1) / groups))};
}

// ---- BatchNormalization ------------------------------------------------------------------------

constexpr std::array batch_roles = {"the scale", "the bias", "the mean", "the variance"};

void batch_types(RuleContext& context) {
  for (size_t i = 0; i < 5; ++i) context.require_float(i);
  for (const size_t i : {1, 2}) {
    if (context.has_output(i) && !context.attributes().flag("training_mode")) {
      invalid("it has running statistics as outputs, but training_mode is not set");
    }
    context.set_dtype(i, context.dtype(i + 2));
  }
}

void batch_shapes(RuleContext& context) {
  require_least_rank(context.input(0), 1, "the input");
  const Dim channels = context.rank(0) == 1 ? 1 : context.shape(0)[1];
  for (size_t i = 0; i < batch_roles.size(); ++i) {
    require_shape(context.input(i + 1), {channels}, batch_roles.at(i));
  }
  context.set_shape(0, context.shape(0));
  for (const size_t i : {1, 2}) context.set_shape(i, context.shape(i + 2));
}

Terms lower_batch(const Lowering& g) {
  const Term x = g.input(0);
  const bool one_channel = x.facts().ranked && x.facts().rank() == 1;
  const DType wide = wide_dtype(x.dtype());
  const auto parameter = [&](size_t i) {
    const Dim channels = one_channel ? 1 : known_dim(x, 1);
    return cast(g.with_shape(g.input(i), {channels}, batch_roles.at(i - 1)), wide);
  };
  Term mean = parameter(3);
  Term variance = parameter(4);
  Terms results(3);
  if (g.attributes().flag("training_mode")) {
    const Term channels = one_channel ? 1 : g.dim(x, 1);
    const Term runs = g.reshape(x, {g.dim(x, 0), channels, spatial_size(g, x)});
    const Moments batch = moments(g, runs, g.list({0, 2}));
    const double momentum = g.attributes().real("momentum");
    const auto blend = [&](size_t i, const Term& current) {
      return cast(parameter(i) * momentum + current * (1 - momentum), g.input(i).dtype());
    };
    mean = g.squeeze(batch.mean, {0, 2});
    variance = g.squeeze(batch.variance, {0, 2});
    results[1] = blend(3, mean);
    results[2] = blend(4, variance);
  }
  const Term factor = g.compute(parameter(1) / sqrt(variance + epsilon(g)));
  const Term shift = parameter(2) - mean * factor;
  const int64_t axis = one_channel ? 0 : 1;
  results[0] = cast(widen(x) * g.along(factor, x, axis) + g.along(shift, x, axis), x.dtype());
  return results;
}

// ---- The others --------------------------------------------------------------------------------

Terms lower_mean_variance(const Lowering& g) {
  const Term x = g.input(0, Domain::floats, "the input");
  const Dims& axes = g.attributes().integers("axes");
  const Moments all = moments(g, x, axes.empty() ? axes_from(g, x, 0) : Builder::integers(axes));
  return {cast(all.deviation / g.compute(sqrt(all.variance) + 1e-9), x.dtype())};
}

Terms lower_lp(const Lowering& g) {
  const Term x = widen(g.input(0, Domain::floats, "the input"));
  const int64_t p = g.attributes().integer("p");
  if (p != 1 && p != 2) invalid("attribute \"p\" is {} but must be 1 or 2", p);
  const Term norm = g.reduce(p == 1 ? "l1" : "l2", x, g.attributes().integer("axis"));
  return {cast(x / g.compute(select(equal(norm, 0), 1, norm)), g.input(0).dtype())};
}

/// The channels become a spatial axis, over which the squares are pooled.
Terms lower_lrn(const Lowering& g) {
  const Term x = batch_input(g, 2);
  const Attributes& attributes = g.attributes();
  const int64_t size = count_attribute(attributes, "size");
  const Term wide = widen(x);
  const Term squares = g.reshape(wide * wide, {g.dim(x, 0), 1, g.dim(x, 1), spatial_size(g, x)});
  const Term pooled = g.op("Pool", {squares},
                           {{"kind", "average"},
                            {"kernel_shape", Dims{size, 1}},
                            {"pads", Dims{(size - 1) / 2, 0, size / 2, 0}},
                            {"count_include_pad", 1}});
  const Term base =
      g.reshape(pooled, {g.shape(x)}) * attributes.real("alpha") + attributes.real("bias");
  const double beta = attributes.real("beta");
  const Term divisor = beta == 0.75 ? sqrt(base * sqrt(base)) : power(base, beta);
  return {cast(wide / divisor, x.dtype())};
}

}  // namespace

void add_normalisation_ops(Ops& ops) {
  const Attribute epsilon("epsilon", 1e-5F);
  const Attribute stash_type("stash_type", DType{TENON_FLOAT32});
  ops.push_back({.name = "LayerNormalization",
                 .inputs = {2, 3},
                 .outputs = {1, 3},
                 .defaults = {{"axis", -1}, epsilon, stash_type},
                 .types = layer_types,
                 .shapes = layer_shapes,
                 .lower = lowering(lower_layer),
                 .flops = flops_per_element(7)});
  ops.push_back({.name = "RMSNormalization",
                 .inputs = {2, 2},
                 .defaults = {{"axis", -1}, epsilon, stash_type},
                 .types = rms_types,
                 .shapes = layer_shapes,
                 .lower = lowering(lower_rms),
                 .flops = flops_per_element(4)});
  ops.push_back({.name = "BatchNormalization",
                 .inputs = {5, 5},
                 .outputs = {1, 3},
                 .defaults = {epsilon, {"momentum", 0.9F}, {"training_mode", 0}},
                 .types = batch_types,
                 .shapes = batch_shapes,
                 .lower = lowering(lower_batch),
                 .flops = flops_per_element(2)});
  ops.push_back({.name = "InstanceNormalization",
                 .inputs = {3, 3},
                 .defaults = {epsilon},
                 .lower = lowering(lower_instance)});
  ops.push_back({.name = "GroupNormalization",
                 .inputs = {3, 3},
                 .defaults = {epsilon, stash_type},
                 .other_attributes = {"num_groups"},
                 .lower = lowering(lower_group)});
  ops.push_back({.name = "MeanVarianceNormalization",
                 .defaults = {{"axes", Dims{0, 2, 3}}},
                 .lower = lowering(lower_mean_variance)});
  ops.push_back({.name = "LpNormalization",
                 .defaults = {{"axis", -1}, {"p", 2}},
                 .lower = lowering(lower_lp)});
  ops.push_back({.name = "LRN",
                 .defaults = {{"alpha", 1e-4F}, {"beta", 0.75}, {"bias", 1.0}},
                 .other_attributes = {"size"},
                 .lower = lowering(lower_lrn)});
}

}  // namespace tenon::core
