// What is known of a value: at least its dtype, at most all of its elements.
#pragma once

#include <optional>

#include "core/graph/tensor.hpp"

namespace tenon::core {

enum class Container : uint8_t { tensor, sequence, optional_tensor, optional_sequence };

struct Facts {
  /// Shape arithmetic is followed through integer tensors of up to this many elements.
  static constexpr int64_t most_elements = 64;

  static Facts of(DType dtype, Shape shape);
  static Facts of(TensorPtr constant);

  /// Throws if the rank is not known.
  size_t rank() const;
  /// The rank and every dimension are known.
  bool is_static() const { return ranked && all_known(shape); }
  bool is_small() const { return is_static() && product(shape).value() <= most_elements; }

  /// The elements of a small integer or bool tensor, any of which may be a symbol; or of an integer
  /// constant of any size. Nothing if even their count is unknown.
  std::optional<Shape> integers() const;

  DType dtype = TENON_DTYPE_ANY;  // of a sequence or optional, its tensors'
  Container container = Container::tensor;
  bool ranked = false;  // true of nothing but a tensor
  Shape shape;
  TensorPtr constant;
  /// For a small tensor that shape arithmetic made; see integers().
  std::shared_ptr<const Shape> elements;
  /// Bit r is set if a sequence or optional may hold a tensor of rank r.
  uint32_t item_ranks = UINT32_MAX;
};

/// What holds of a value that is one or the other.
Facts either(const Facts& a, const Facts& b);

}  // namespace tenon::core
