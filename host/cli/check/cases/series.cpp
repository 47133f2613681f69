// Cases for the ops that make or transform a series of numbers: ranges, noise and spectra.
#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

/// A scalar input with each data set's size.
Value scalar_input(Draft& draft, tenon_dtype dtype, const Extent& values) {
  return draft.filled_input(dtype, {}, [&](size_t set, size_t) { return values.sizes.at(set); });
}

void write_range(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::numbers);
  const int64_t step = draft.pick({1, 3, -2});
  const Extent start = draft.extent(-5, 9, 0) + (step < 0 ? 100 : 0);
  const Extent limit = start + draft.or_empty(draft.extent(1, 30, 2000)) * step;
  draft.outputs = {
      draft.node(op, {scalar_input(draft, dtype, start), scalar_input(draft, dtype, limit),
                      scalar_input(draft, dtype, step)})};
}

/// No two kernels need draw the same numbers, so the outputs are the first two moments.
void write_random(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Shape shape = {draft.extent(150, 170, 256), draft.extent(130, 150, 256)};
  const Value like = draft.filled_input(TENON_BOOL, shape, [](size_t, size_t) { return 0; });
  const bool is_normal = op == "RandomNormalLike";
  const OnnxAttributes attributes = {{"dtype", dtype},
                                     {is_normal ? "mean" : "low", draft.pick({0.0F, -0.5F})},
                                     {is_normal ? "scale" : "high", draft.pick({1.0F, 0.5F})}};
  const Value numbers = draft.node(op, {like}, attributes, dtype);
  const Value wide = draft.node("Cast", {numbers}, {{"to", int{TENON_FLOAT32}}}, TENON_FLOAT32);
  draft.outputs = {draft.node("ReduceMean", {wide}),
                   draft.node("ReduceMean", {draft.node("Abs", {wide})})};
  // Seven deviations of the difference between two means of 19,500 numbers whose own is 1.
  draft.sampling_error = is_normal ? 0.07 : 0.035;
}

void write_dft(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const bool is_real = draft.chance(0.5);
  const Shape shape = {draft.or_empty(draft.extent(1, 3, 32)), draft.extent(1, 40, 256),
                       is_real ? 1 : 2};
  const auto length = static_cast<double>(draft.size(1, 40, 256));
  const Values operands = {draft.input(dtype, shape),
                           draft.chance(0.3) ? draft.scalar(TENON_INT64, length) : Value()};
  const OnnxAttributes attributes = {{is_real ? "onesided" : "inverse", draft.chance(0.5)}};
  draft.outputs = {draft.node(op, operands, attributes)};
}

void write_mel_weights(Draft& draft, const std::string& op) {
  const tenon_dtype dtype = draft.dtype(Domain::floats);
  const Values operands = {scalar_input(draft, TENON_INT64, draft.extent(1, 12, 80)),
                           scalar_input(draft, TENON_INT64, draft.extent(16, 90, 400)),
                           scalar_input(draft, TENON_INT64, 16000),
                           scalar_input(draft, TENON_FLOAT32, draft.extent(0, 300, 20)),
                           scalar_input(draft, TENON_FLOAT32, draft.extent(4000, 7900, 7600))};
  draft.outputs = {draft.node(op, operands, {{"output_datatype", dtype}}, dtype)};
}

}  // namespace

void add_series_generators(Generators& all) {
  all.push_back({"Range", "", write_range});
  all.push_back({"RandomUniformLike", "Random", write_random});
  all.push_back({"RandomNormalLike", "Random", write_random});
  all.push_back({"DFT", "", write_dft});
  all.push_back({"MelWeightMatrix", "", write_mel_weights});
}

}  // namespace tenon::cli
