// All of an integer product but its weights: what its input stands for, and what its sums become.
#pragma once

#include <tenon/sdk/context.hpp>

#include <vector>

#include "common/integer/write.hpp"

namespace tenon::common::integer {

/// The bytes that a product reads.
struct Source {
  const uint8_t* bytes;
  Coding coding;
};

/// The epilogue of a float result, split at one set of shapes.
struct Finishing {
  int32_t residual_input = -1;
  Activation activation;
  Epilogue remainder;
};

class Scaling {
 public:
  /// For a node that has no product_refusal.
  explicit Scaling(const sdk::Node& node);

  Finishing finishing(const sdk::Operands& operands) const;

  /// Input 0, unless that must be rounded first.
  Source source(const sdk::Operands& operands) const;
  /// Output 0. Valid while `finishing` is.
  Destination destination(const sdk::Operands& operands, const Source& source,
                          const Finishing& finishing) const;

 private:
  Coding input_;
  Coding output_;
  bool reads_zero_point_;
  int64_t columns_;
  std::vector<float> scales_;
  std::vector<float> biases_;
  Instructions epilogue_;
};

}  // namespace tenon::common::integer
