// Constant quantisation: what the integers in a node's operands stand for.
#pragma once

#include <optional>

#include "core/ops/builder.hpp"

namespace tenon::core {

/// The parameters of a QuantizeLinear or DequantizeLinear. tenon_quantisation gives their meaning.
struct Quantisation {
  /// Nothing unless the node is one of those two between float32 and integers of up to 16 bits,
  /// with constant parameters and scales that are finite and above 0.
  static std::optional<Quantisation> of(const Node& node);

  bool is_per_tensor() const { return scales->constant()->count() == 1; }
  /// These are for one that is per tensor.
  float scale() const;
  int64_t zero_point() const;
  /// The integer nearest to a real number, within the dtype's range.
  int64_t nearest(double real) const;
  /// Whether both are per tensor, and give each integer the same meaning.
  bool matches(const Quantisation& other) const;

  /// One for each scale, or none if all are 0.
  std::vector<int32_t> listed_zero_points() const;

  ValuePtr add_quantise(Builder& builder, const ValuePtr& reals) const;
  ValuePtr add_dequantise(Builder& builder, const ValuePtr& integers) const;

  DType dtype;
  ValuePtr scales;
  ValuePtr zero_points;  // may be null, or one for all the scales
  int64_t axis = 0;      // not negative
  int64_t block_size = 0;
};

/// Quantisation belongs to the node and not to its values, since another node may read the same
/// integers as they are. Such a node breaks its op's rule on dtypes, and is never inferred again.
struct QuantisedOperands {
  std::vector<std::optional<Quantisation>> inputs;
  std::optional<Quantisation> output;
};

/// Adds what a quantised node stands for: its op on floats, between the conversions.
ValuePtr add_dequantised(Builder& builder, const Node& node);

/// Whether only a creator with TENON_CREATOR_QUANTISED may be asked about it.
bool needs_quantised_creator(const Node& node);

}  // namespace tenon::core
