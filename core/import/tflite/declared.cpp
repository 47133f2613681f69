// Checks a tensor's fields as it reads them.
#include "core/import/tflite/declared.hpp"

#include <algorithm>
#include <cmath>

#include "core/import/tflite/sparse.hpp"
#include "core/limits/limits.hpp"
#include "core/ops/infer.hpp"

namespace tenon::core::tflite {
namespace {

/// By schema::Type.
constexpr std::array<DType, 21> dtypes = {
    TENON_FLOAT32,  TENON_FLOAT16,   TENON_INT32,     TENON_UINT8,  TENON_INT64,   TENON_DTYPE_ANY,
    TENON_BOOL,     TENON_INT16,     TENON_FLOAT32,   TENON_INT8,   TENON_FLOAT64, TENON_DTYPE_ANY,
    TENON_UINT64,   TENON_DTYPE_ANY, TENON_DTYPE_ANY, TENON_UINT32, TENON_UINT16,  TENON_INT4,
    TENON_BFLOAT16, TENON_INT2,      TENON_UINT4};

/// Kernels count on a bool's being 0 or 1.
TensorPtr with_proper_bools(const Tensor& bools) {
  const auto proper = Tensor::allocate(TENON_BOOL, bools.dims());
  std::transform(bools.data(), bools.data() + bools.count(), proper->data(),
                 [](std::byte each) { return std::min(each, std::byte{1}); });
  return proper;
}

/// Null if all are 0. One may stand for all.
ValuePtr zero_points_of(const Dims& given, DType dtype, const Dims& dims) {
  if (std::ranges::all_of(given, [](int64_t each) { return each == 0; })) return nullptr;
  const TensorPtr tensor = Tensor::of_integers(dtype, dims, given);
  for (size_t i = 0; i < given.size(); ++i) {
    if (tensor->integer(i) != given[i]) invalid("its zero point {} is out of range", given[i]);
  }
  return make_constant(tensor);
}

}  // namespace

Declared::Declared(const File& file, const schema::Subgraph& subgraph, int64_t index)
    : file_(&file),
      subgraph_(&subgraph),
      tensor_(&table_at(subgraph.tensors(), index, "tensor")),
      index_(index) {}

std::string Declared::describe() const {
  return fmt::format(R"(tensor {} ("{}"))", index_, name());
}

DType Declared::dtype() const {
  const auto type = static_cast<size_t>(tensor_->type());
  if (type < dtypes.size() && dtypes.at(type) != TENON_DTYPE_ANY) return dtypes.at(type);
  if (type > schema::Type_MAX)
    unsupported("{} is of the unknown type {}", describe(), int{tensor_->type()});
  unsupported("{} is of the type {}, which is not supported", describe(),
              schema::EnumNameType(tensor_->type()));
}

Dims Declared::dims() const {
  Dims dims = numbers(tensor_->dims());
  check_rank(dims.size());
  return dims;
}

Dims Declared::open_dims() const {
  Dims open = dims();
  const Dims marks = numbers(tensor_->open_dims());
  for (size_t axis = 0; axis < open.size(); ++axis) {
    if (open[axis] < 0 || (marks.size() == open.size() && marks[axis] < 0))
      open[axis] = TENON_UNKNOWN;
  }
  return open;
}

TensorPtr Declared::elements() const {
  const DType type = dtype();
  const Dims shape = dims();
  try {
    if (is_complex()) unsupported("it is a complex constant");
    if (tensor_->external_buffer() != 0) unsupported("its elements are in another file");
    const Bytes bytes = file_->buffer(tensor_->buffer());
    const schema::Sparsity* sparsity = tensor_->sparsity();
    if (bytes.empty() && sparsity == nullptr && std::ranges::count(shape, 0) == 0) return nullptr;
    const TensorPtr tensor = sparsity != nullptr ? densify(*sparsity, type, shape, bytes)
                                                 : file_->tensor(type, shape, bytes);
    return type == TENON_BOOL ? with_proper_bools(*tensor) : tensor;
  } catch (const Error& error) {
    blame(describe(), error);
  }
}

Quantisation Declared::block_quantisation(const schema::Blocks& blocks) const {
  const Dims shape = dims();
  if (shape.size() != 2 || blocks.size() < 1) invalid("its blocks do not divide a matrix");
  if (blocks.zero_points() >= 0) unsupported("its blocks have zero points");
  const Dims grid = {shape[0], ceil_div(shape[1], blocks.size()).value()};
  const TensorPtr stored = Declared(*file_, *subgraph_, blocks.scales()).elements();
  if (!stored || !sdk::is_float(stored->dtype()) ||
      product(to_shape(grid)) != product(to_shape(stored->dims()))) {
    invalid("its blocks do not have one constant scale each");
  }
  std::vector<double> scales(stored->count());
  for (size_t i = 0; i < scales.size(); ++i) scales[i] = stored->real(i);
  return {.dtype = dtype(),
          .scales = make_constant(Tensor::of_reals(TENON_FLOAT32, grid, scales)),
          .axis = 1,
          .block_size = blocks.size()};
}

std::optional<Quantisation> Declared::quantisation() const {
  const schema::Quantisation& stored = or_defaults(tensor_->quantisation());
  const DType type = dtype();
  if (!sdk::is_integer(type)) return std::nullopt;
  try {
    if (const schema::Blocks* blocks = stored.scheme_as_blocks())
      return block_quantisation(*blocks);
    if (stored.scheme_type() != schema::Scheme_NONE)
      unsupported("its kind of quantisation is not supported");
    const std::vector<float> scales = items(stored.scales());
    if (scales.empty() || scales == std::vector{0.0F}) return std::nullopt;
    for (const float scale : scales) {
      if (!std::isfinite(scale) || scale < 0) invalid("it has the scale {}", scale);
    }
    const Dims shape = scales.size() == 1 ? Dims() : Dims{std::ssize(scales)};
    // Some converters give a bias the axis of its weights.
    const int64_t rank = std::ssize(dims());
    const int64_t axis = shape.empty() || rank == 1 ? 0 : stored.axis();
    if (!shape.empty() &&
        (axis < 0 || axis >= rank || dims()[static_cast<size_t>(axis)] != shape[0])) {
      invalid("its {} scales do not fit axis {} of {}", shape[0], axis,
              to_string(to_shape(dims())));
    }
    return Quantisation{type, make_constant(Tensor::copy_of(TENON_FLOAT32, shape, scales.data())),
                        zero_points_of(numbers(stored.zero_points()), type, shape), axis};
  } catch (const Error& error) {
    blame(describe(), error);
  }
}

}  // namespace tenon::core::tflite
