// What a generator writes a case with: seeded choices, and a small model with its data sets.
//
// A case is one model and several data sets of different shapes, so a dimension is an Extent, with
// a size for each.
#pragma once

#include <array>
#include <functional>
#include <random>

#include "cli/data/onnx_writer.hpp"
#include "cli/data/test_case.hpp"

namespace tenon::cli {

using Integers = std::vector<int64_t>;

struct Extent {
  static constexpr size_t most_data_sets = 4;

  Extent(int64_t size = 1) { sizes.fill(size); }  // NOLINT(google-explicit-constructor)

  bool is_fixed() const { return sizes == Extent(sizes[0]).sizes; }
  /// With `change` applied to each size.
  Extent map(const std::function<int64_t(int64_t)>& change) const;
  Extent operator+(const Extent& other) const;
  Extent operator*(int64_t factor) const;

  std::array<int64_t, most_data_sets> sizes{};
};

using Shape = std::vector<Extent>;

Shape operator+(Shape front, const Shape& back);

/// One that is default-constructed is an omitted operand.
struct Value {
  std::string name;
  tenon_dtype dtype = TENON_DTYPE_ANY;
};

using Values = std::vector<Value>;

/// The range of random floats. Integers get ten times as much.
struct Spread {
  double low = -2;
  double high = 2;
  bool has_nan = false;  // in one data set
};

enum class Domain : uint8_t { floats, integers, bools, numbers, any };

/// Thrown by a generator that can make nothing for this kernel.
struct Unsuited {};

struct DraftTerms {
  enum class Scale : uint8_t {
    small,
    medium,
    typical  // one data set, of the sizes in real models
  };

  uint64_t seed = 0;
  Scale scale = Scale::small;
  double boldness = 1;  // multiplies every chance; at 0, each choice is the commonest
  tenon_dtype dtype = TENON_DTYPE_ANY;      // the kernel's
  tenon_dtype precision = TENON_DTYPE_ANY;  // its backend's
};

/// The relative error that is allowed to arithmetic in a type; 0 if it is no float.
double tolerance_of(tenon_dtype dtype);

class Draft {
 public:
  /// The element at a row-major position in one data set.
  using Filler = std::function<Number(size_t data_set, size_t position)>;

  explicit Draft(const DraftTerms& terms);

  // Choices.
  /// From `low` to `high`, both included.
  int64_t number(int64_t low, int64_t high);
  Integers numbers(size_t count, int64_t low, int64_t high);
  /// To be used so that false is the commoner case in real models.
  bool chance(double share);
  /// The first should be the commonest.
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[chance(1) ? number(0, std::ssize(options) - 1) : 0];
  }
  Integers permutation(int64_t count);
  /// The last, or any other, counted from either end.
  int64_t axis(const Shape& shape);
  /// The kernel's, or any of the domain if it takes all.
  tenon_dtype dtype(Domain domain);
  /// For an input whose type is not the result's.
  tenon_dtype any_dtype(Domain domain);

  // Shapes.
  int64_t size(int64_t low, int64_t high, int64_t typical);
  /// A size that may differ between data sets.
  Extent extent(int64_t low, int64_t high, int64_t typical);
  /// The same, but perhaps 0 in one data set.
  Extent or_empty(Extent extent);
  Extent batch() { return or_empty(extent(1, 3, 1)); }
  /// With one long axis, and perhaps one that is empty in one data set.
  Shape shape(int64_t least_rank, int64_t most_rank);
  /// One that broadcasts to `shape`.
  Shape broadcast_to(Shape shape);

  // Values.
  Value input(tenon_dtype dtype, Shape shape, Spread spread = {});
  Value filled_input(tenon_dtype dtype, const Shape& shape, const Filler& filler);
  /// Each element lies within its limit, from either end; the limits take turns. The last data set
  /// may hold one that does not, and must then be refused.
  Value indices(tenon_dtype dtype, const Shape& shape, const Shape& limits);
  Value constant(tenon_dtype dtype, const Integers& dims, Spread spread = {});
  Value list(tenon_dtype dtype, const std::vector<double>& elements);
  Value integers(const Integers& elements);
  Value scalar(tenon_dtype dtype, double element);
  /// Most often a constant. Sums of `terms` products with it stay near 1.
  Value weights(tenon_dtype dtype, const Integers& dims, int64_t terms = 1);

  // Nodes.
  /// Its result has the first input's dtype unless another is given.
  Value node(std::string_view op, const Values& inputs, const OnnxAttributes& attributes = {},
             tenon_dtype dtype = TENON_DTYPE_ANY);
  Values node_with_outputs(std::string_view op, const Values& inputs,
                           const OnnxAttributes& attributes,
                           const std::vector<tenon_dtype>& dtypes);
  /// For Conv or MatMul, before its operands are drawn: perhaps lets it round them, and then draws
  /// only floats that rounding keeps. Gives the op to write.
  std::string maybe_rounding(const std::string& op, tenon_dtype dtype, OnnxAttributes& attributes);
  void require_opset(int64_t opset) { writer_.require_opset(opset); }
  /// What the host knows of a value's dimensions when it loads the model with these options.
  Integers known_dims(const Value& value, const Options& options) const;

  Values outputs;
  /// The size of the terms that may cancel in a result, so that its error cannot be relative to it.
  double magnitude = 0.5;
  /// Elements are only moved or compared, so that nothing but a backend's precision may round them.
  bool is_exact = false;
  /// For results that differ by chance, in place of the dtype's tolerance.
  double sampling_error = 0;

  /// With inputs alone. A data set that is meant to be invalid expects a refusal.
  TestCase finish() const;

 private:
  Value name_value(char letter, tenon_dtype dtype);
  Number draw(tenon_dtype dtype, const Spread& spread);
  Array fill(tenon_dtype dtype, const Integers& dims, const Filler& filler, size_t data_set);
  Value add_constant(const Array& array);

  DraftTerms terms_;
  std::mt19937_64 random_;
  bool is_static_;
  bool draws_bfloat16_ = false;
  OnnxWriter writer_;
  TestCase case_;
  size_t value_count_ = 0;
  double tolerance_ = 0;  // of the coarsest type in the model
};

/// A negative axis counts from the end.
template <class List>
auto& at_axis(List& list, int64_t axis) {
  return list[static_cast<size_t>(axis < 0 ? axis + std::ssize(list) : axis)];
}

}  // namespace tenon::cli
