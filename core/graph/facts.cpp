// Makes, reads and merges facts.
#include "core/graph/facts.hpp"

#include "core/error.hpp"

namespace tenon::core {

Facts Facts::of(DType dtype, Shape shape) {
  return {.dtype = dtype, .ranked = true, .shape = std::move(shape)};
}

Facts Facts::of(TensorPtr constant) {
  Facts facts = of(constant->dtype(), to_shape(constant->dims()));
  facts.constant = std::move(constant);
  return facts;
}

size_t Facts::rank() const {
  if (!ranked) unsupported("the rank of an input is needed but is not known when the model loads");
  return shape.size();
}

std::optional<Shape> Facts::integers() const {
  if (elements && !constant) return *elements;
  if (!constant && !is_small()) return std::nullopt;
  Shape result(static_cast<size_t>(product(shape).value()));
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = constant ? constant->integer(i) : Dim::unknown();
  }
  return result;
}

Facts either(const Facts& a, const Facts& b) {
  if (a.dtype != b.dtype || a.container != b.container) {
    static constexpr std::array containers = {"", "a sequence of ", "an optional ",
                                              "an optional sequence of "};
    const auto type = [](const Facts& facts) {
      return sdk::text(containers.at(static_cast<size_t>(facts.container)),
                       dtype_name(facts.dtype));
    };
    invalid("one value is {} on one path and {} on another", type(a), type(b));
  }
  Facts result{
      .dtype = a.dtype, .container = a.container, .item_ranks = a.item_ranks | b.item_ranks};
  if (!a.ranked || !b.ranked || a.shape.size() != b.shape.size()) return result;
  result.ranked = true;
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    result.shape.push_back(a.shape[axis] == b.shape[axis] ? a.shape[axis] : Dim::unknown());
  }
  return result;
}

}  // namespace tenon::core
