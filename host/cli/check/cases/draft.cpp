// A draft's values and nodes, and the case that they make.
#include "cli/check/cases/draft.hpp"

#include <algorithm>
#include <cmath>

#include "cli/text.hpp"

namespace tenon::cli {
namespace {

/// The data set that may hold NaN.
constexpr size_t nan_data_set = 1;

Integers dims_in(const Shape& shape, size_t data_set) {
  Integers dims;
  for (const Extent& extent : shape) dims.push_back(extent.sizes.at(data_set));
  return dims;
}

bool is_unsigned(tenon_dtype dtype) {
  return sdk::dtype_name(dtype).starts_with('u');
}

}  // namespace

double tolerance_of(tenon_dtype dtype) {
  switch (dtype) {
    case TENON_FLOAT64:
      return 1e-10;
    case TENON_FLOAT32:
      return 3e-5;
    case TENON_FLOAT16:
      return 5e-3;
    case TENON_BFLOAT16:
      return 4e-2;
    default:
      return sdk::is_float(dtype) ? 0.25 : 0;  // the floats of 8 bits or fewer
  }
}

Draft::Draft(const DraftTerms& terms)
    : terms_(terms),
      random_(terms.seed),
      is_static_(terms.scale == DraftTerms::Scale::typical || chance(0.35)) {
  size_t count =
      is_static_ || terms.scale == DraftTerms::Scale::medium ? 2 : Extent::most_data_sets;
  if (terms.scale == DraftTerms::Scale::typical) count = 1;
  for (size_t i = 0; i < count; ++i) case_.data_sets.push_back({data_set_name(i)});
}

Value Draft::name_value(char letter, tenon_dtype dtype) {
  tolerance_ = std::max(tolerance_, tolerance_of(dtype));
  return {fmt::format("{}{}", letter, value_count_++), dtype};
}

/// A float is one that the backend can hold, so that a comparison of two has one right answer.
Number Draft::draw(tenon_dtype dtype, const Spread& spread) {
  if (dtype == TENON_BOOL) return static_cast<Number>(number(0, 1));
  const double share = static_cast<double>(random_() >> 11) * 0x1p-53;
  const double value = spread.low + share * (spread.high - spread.low);
  if (sdk::is_integer(dtype)) return 10 * (is_unsigned(dtype) ? std::abs(value) : value);
  const auto single = static_cast<float>(value);
  if (terms_.precision == TENON_FLOAT16) return static_cast<float>(sdk::Float16(single));
  if (terms_.precision == TENON_BFLOAT16 || draws_bfloat16_) {
    return static_cast<float>(sdk::BFloat16(single));
  }
  return terms_.precision == TENON_FLOAT32 ? single : value;
}

std::string Draft::maybe_rounding(const std::string& op, tenon_dtype dtype,
                                  OnnxAttributes& attributes) {
  if (op == "ConvTranspose" || dtype != TENON_FLOAT32 || !chance(0.3)) return op;
  draws_bfloat16_ = true;
  attributes.push_back({"round_to", int64_t{TENON_BFLOAT16}});
  return "ai.tenon::" + op;
}

Array Draft::fill(tenon_dtype dtype, const Integers& dims, const Filler& filler, size_t data_set) {
  Array array(dtype, dims);
  for (size_t i = 0, count = array.count(); i < count; ++i) array.set(i, filler(data_set, i));
  return array;
}

Value Draft::filled_input(tenon_dtype dtype, const Shape& shape, const Filler& filler) {
  Value value = name_value('x', dtype);
  Integers declared;
  for (const Extent& each : shape) declared.push_back(each.is_fixed() ? each.sizes[0] : -1);
  writer_.add_input(value.name, dtype, declared);
  case_.hints.push_back(value.name + "=" + join(dims_in(shape, 0), "x"));
  for (size_t i = 0; i < case_.data_sets.size(); ++i) {
    case_.data_sets[i].inputs.push_back(fill(dtype, dims_in(shape, i), filler, i));
  }
  return value;
}

/// Now and then it is expanded along an axis, which a kernel that takes strides sees as one of 0.
Value Draft::input(tenon_dtype dtype, Shape shape, Spread spread) {
  const auto filler = [&](size_t data_set, size_t /*position*/) {
    const bool is_nan = spread.has_nan && data_set == nan_data_set && number(0, 30) == 0;
    return is_nan && sdk::is_float(dtype) ? NAN : draw(dtype, spread);
  };
  const bool expands = terms_.scale == DraftTerms::Scale::small && shape.size() > 1 && chance(0.15);
  const int64_t repeated = expands ? number(0, std::ssize(shape) - 2) : 0;
  if (!expands || !at_axis(shape, repeated).is_fixed()) return filled_input(dtype, shape, filler);
  Integers target(shape.size(), 1);
  at_axis(target, repeated) = std::exchange(at_axis(shape, repeated), 1).sizes[0];
  return node("Expand", {filled_input(dtype, shape, filler), integers(target)});
}

Value Draft::indices(tenon_dtype dtype, const Shape& shape, const Shape& limits) {
  const size_t last = case_.data_sets.size() - 1;
  const bool is_spoilt = last != 0 && chance(0.3);
  if (is_spoilt) case_.data_sets[last].expect = DataSet::Expect::refusal;
  return filled_input(dtype, shape, [&](size_t data_set, size_t position) {
    const int64_t limit = limits[position % limits.size()].sizes.at(data_set);
    if (is_spoilt && data_set == last && position == 0) return pick({limit, -limit - 1});
    return limit == 0 ? 0 : number(-limit, limit - 1);
  });
}

Value Draft::add_constant(const Array& array) {
  Value value = name_value('c', array.dtype());
  writer_.add_constant(value.name, array);
  return value;
}

Value Draft::constant(tenon_dtype dtype, const Integers& dims, Spread spread) {
  return add_constant(fill(dtype, dims, [&](size_t, size_t) { return draw(dtype, spread); }, 0));
}

Value Draft::list(tenon_dtype dtype, const std::vector<double>& elements) {
  const auto element = [&](size_t, size_t position) { return elements[position]; };
  return add_constant(fill(dtype, {std::ssize(elements)}, element, 0));
}

Value Draft::integers(const Integers& elements) {
  return list(TENON_INT64, {elements.begin(), elements.end()});
}

Value Draft::scalar(tenon_dtype dtype, double element) {
  return add_constant(fill(dtype, {}, [&](size_t, size_t) { return element; }, 0));
}

Value Draft::weights(tenon_dtype dtype, const Integers& dims, int64_t terms) {
  const double limit = sdk::is_float(dtype) ? 1.5 / std::sqrt(std::max<int64_t>(terms, 1)) : 0.5;
  if (chance(0.08)) return input(dtype, {dims.begin(), dims.end()}, {-limit, limit});
  return constant(dtype, dims, {-limit, limit});
}

Value Draft::node(std::string_view op, const Values& inputs, const OnnxAttributes& attributes,
                  tenon_dtype dtype) {
  if (dtype == TENON_DTYPE_ANY) dtype = inputs[0].dtype;
  return node_with_outputs(op, inputs, attributes, {dtype})[0];
}

Values Draft::node_with_outputs(std::string_view op, const Values& inputs,
                                const OnnxAttributes& attributes,
                                const std::vector<tenon_dtype>& dtypes) {
  std::vector<std::string> read;
  for (const Value& value : inputs) read.push_back(value.name);
  while (!read.empty() && read.back().empty()) read.pop_back();
  Values results;
  std::vector<std::string> made;
  for (const tenon_dtype dtype : dtypes) {
    made.push_back(results.emplace_back(name_value('y', dtype)).name);
  }
  writer_.add_node(op, read, made, attributes);
  return results;
}

Integers Draft::known_dims(const Value& value, const Options& options) const {
  OnnxWriter writer = writer_;
  writer.add_output(value.name, value.dtype);
  const std::string bytes = writer.model();
  try {
    const Model model(std::as_bytes(std::span(bytes)), options);
    const tenon_port port = model.outputs()[0];
    return {port.dims, port.dims + std::max(port.rank, 0)};
  } catch (const Error&) {
    throw Unsuited();
  }
}

TestCase Draft::finish() const {
  OnnxWriter writer = writer_;
  for (const Value& value : outputs) writer.add_output(value.name, value.dtype);
  TestCase test = case_;
  test.model_bytes = writer.model();
  const double declared = tolerance_ > 0 ? tolerance_of(terms_.precision) : 0;
  const double relative = std::max(is_exact ? 0 : tolerance_, declared);
  const bool has_integers = std::ranges::any_of(
      outputs, [](const Value& output) { return !sdk::is_float(output.dtype); });
  // Integers are judged by the absolute tolerance too, and must be equal.
  const double absolute = std::min(relative * magnitude, has_integers ? 0.5 : INFINITY);
  test.tolerance = {relative, absolute + sampling_error, relative};
  return test;
}

}  // namespace tenon::cli
