// The ops that draw random numbers, all through the primitive Random.
#include "core/ops/composite/list.hpp"
#include "core/ops/composite/lowering.hpp"

namespace tenon::core {
namespace {

/// Uniform between `a` and `b`, or normal with those as mean and deviation; with the node's seed.
Term draw(const Lowering& g, const Term& shape, DType dtype, std::string_view kind = "uniform",
          double a = 0, double b = 1) {
  Attributes attributes = {{"kind", kind}, {"dtype", dtype}, {"a", a}, {"b", b}};
  if (const Attribute* seed = g.attributes().find("seed")) {
    const bool whole = seed->kind == TENON_ATTRIBUTE_INTEGERS;
    attributes.set({"seed", whole ? static_cast<double>(g.attributes().integer("seed"))
                                  : g.attributes().real("seed")});
  }
  return g.op("Random", {shape}, std::move(attributes));
}

/// The attribute `dtype`, or else the dtype of the input.
DType result_dtype(const Lowering& g) {
  return g.attributes().has("dtype") ? dtype_attribute(g.attributes(), "dtype")
                                     : g.input(0).dtype();
}

/// Adds the op that is given a shape, and the one that takes the shape of its input.
void add_distribution(Ops& ops, const std::string& name, const std::string& kind,
                      const Attribute& a, const Attribute& b) {
  const auto lower = [kind, first = a.name, second = b.name](const Lowering& g) {
    const Attributes& attributes = g.attributes();
    const bool like = g.input(0).present();
    if (!like && !attributes.has("shape")) invalid("attribute \"shape\" must be given");
    const Term shape = like ? g.shape(g.input(0)) : Builder::integers(attributes.integers("shape"));
    require_domain(result_dtype(g), Domain::floats, "the output");
    return Terms{
        draw(g, shape, result_dtype(g), kind, attributes.real(first), attributes.real(second))};
  };
  ops.push_back({.name = name,
                 .inputs = {0, 0},
                 .defaults = {a, b, {"dtype", DType{TENON_FLOAT32}}},
                 .other_attributes = {"seed", "shape"},
                 .random = true,
                 .lower = lowering(lower)});
  ops.push_back({.name = name + "Like",
                 .defaults = {a, b},
                 .other_attributes = {"dtype", "seed"},
                 .random = true,
                 .lower = lowering(lower)});
}

Terms lower_bernoulli(const Lowering& g) {
  const Term p = g.input(0, Domain::floats, "the input");
  return {cast(draw(g, g.shape(p), wide_dtype(p.dtype())) < p, result_dtype(g))};
}

/// A sample's class is the number of cumulative probabilities that a uniform number has reached.
Terms lower_multinomial(const Lowering& g) {
  const Term logits = g.with_rank(g.input(0, Domain::floats, "the input"), 2, "the input");
  const DType dtype = result_dtype(g);
  if (dtype != TENON_INT32 && dtype != TENON_INT64) {
    invalid("the output is {} but must be int32 or int64", dtype_name(dtype));
  }
  const Term probabilities = g.op("Softmax", {cast(logits, TENON_FLOAT64)}, {{"axis", 1}});
  const Term cumulative = g.unsqueeze(g.op("CumSum", {probabilities, 1}), {1});
  const Term shape = g.list({g.dim(logits, 0), count_attribute(g.attributes(), "sample_size"), 1});
  const Term level = draw(g, shape, TENON_FLOAT64) * g.slice(cumulative, 2, -1);
  const Term reached = cast(g.slice(cumulative, 2, 0, -1) <= level, dtype);
  return {g.squeeze(g.reduce("sum", reached, 2), {2})};
}

Terms lower_dropout(const Lowering& g) {
  const Term x = g.input(0, Domain::floats, "the input");
  const Term given = g.input(1, Domain::floats, "the ratio");
  const Term training = g.input(2, Domain::bools, "training_mode");
  if (!training.present() || training.number() == 0.0 || given.number() == 0.0) {
    return {x, g.node().has_output(1) ? g.fill(TENON_BOOL, 1, {g.shape(x)}) : Term()};
  }
  if (const double number = given.number().value_or(0); !(number >= 0 && number < 1)) {
    invalid("the ratio is {} but must be at least 0 and below 1", number);
  }
  const DType wide = wide_dtype(x.dtype());
  const Term asked = cast(given.present() ? g.scalar(given, "the ratio") : 0.5, wide);
  const Term ratio = g.compute(select(g.scalar(training, "training_mode"), asked, 0));
  const Term kept = g.compute(draw(g, g.shape(x), wide) >= ratio);
  return {cast(select(kept, widen(x) / (1 - ratio), 0), x.dtype()), kept};
}

}  // namespace

void add_random_ops(Ops& ops) {
  add_distribution(ops, "RandomUniform", "uniform", {"low", 0.0}, {"high", 1.0});
  add_distribution(ops, "RandomNormal", "normal", {"mean", 0.0}, {"scale", 1.0});
  ops.push_back({.name = "Bernoulli",
                 .other_attributes = {"dtype", "seed"},
                 .random = true,
                 .lower = lowering(lower_bernoulli)});
  ops.push_back({.name = "Multinomial",
                 .defaults = {{"dtype", DType{TENON_INT32}}, {"sample_size", 1}},
                 .other_attributes = {"seed"},
                 .random = true,
                 .lower = lowering(lower_multinomial)});
  // In inference it is its input, which passes should see.
  ops.push_back({.name = "Dropout",
                 .inputs = {1, 3},
                 .outputs = {1, 2},
                 .other_attributes = {"seed"},
                 .always_lower = true,
                 .lower = lowering(lower_dropout)});
}

}  // namespace tenon::core
