// ScatterElements and ScatterND. Updates apply in row-major order, so the last of several wins.
#include <cstring>

#include "cpu/reference/indexing.hpp"
#include "cpu/reference/kernels.hpp"

namespace tenon::reference {
namespace {

enum class Reduction : uint8_t { none, add, mul, max, min };

Reduction reduction_of(const sdk::Node& node) {
  return node.choice<Reduction>("reduction", {"none", "add", "mul", "max", "min"});
}

template <class Wide>
Wide combine(Reduction reduction, Wide present, Wide update) {
  if (reduction == Reduction::add) return wrapping_add(present, update);
  if (reduction == Reduction::mul) return wrapping_multiply(present, update);
  return beats(update, present, reduction == Reduction::max) ? update : present;
}

template <class Indices>
void scatter(const sdk::RunContext& context, const Indices& indices, Reduction reduction) {
  const sdk::Tensor updates = context.input(2);
  const sdk::Tensor output = context.output(0);
  const size_t element_size = sdk::byte_size(output.dtype());
  std::memcpy(output.bytes(), context.input(0).bytes(), output.count() * element_size);
  const int64_t count = indices.count();
  const int64_t slice = indices.slice();
  if (reduction == Reduction::none) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(output.bytes() + indices.offset(i) * element_size,
                  updates.bytes() + i * slice * element_size, slice * element_size);
    }
    return;
  }
  visit_wide(output.dtype(), [&]<class Wide>(Wide) {
    const Reader<Wide> update(updates);
    const Reader<Wide> present(output);
    const Writer<Wide> result(output);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t first = indices.offset(i);
      for (int64_t j = 0; j < slice; ++j) {
        result.set(first + j, combine(reduction, present[first + j], update[i * slice + j]));
      }
    }
  });
}

struct ScatterElements {
  explicit ScatterElements(const sdk::Node& node)
      : axis(node.attribute<int64_t>("axis")), reduction(reduction_of(node)) {}

  void run(sdk::RunContext& context) const {
    scatter(context, ElementIndices(context.input(0), context.input(1), axis), reduction);
  }

  int64_t axis;
  Reduction reduction;
};

struct ScatterND {
  explicit ScatterND(const sdk::Node& node) : reduction(reduction_of(node)) {}

  void run(sdk::RunContext& context) const {
    scatter(context, TupleIndices(context.input(0), context.input(1), 0), reduction);
  }

  Reduction reduction;
};

}  // namespace

void add_scatters(sdk::Backend& backend) {
  backend.add_kernel<ScatterElements>("ScatterElements", TENON_DTYPE_ANY);
  backend.add_kernel<ScatterND>("ScatterND", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
