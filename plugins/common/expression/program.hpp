// An expression compiled to a list of loops over blocks of elements.
#pragma once

#include <tenon/sdk/node.hpp>

#include <array>
#include <string>
#include <vector>

#include "common/expression/operation.hpp"

namespace tenon::common {

/// Values are numbered: first the sources, then the constants, then the result of each step.
struct Program {
  static constexpr size_t most_sources = 32;
  static constexpr size_t most_values = 256;

  /// A tensor that the expression reads.
  struct Source {
    /// The node's input, or `result`.
    int32_t input;
  };
  static constexpr int32_t result = -1;

  struct alignas(64) Pattern {
    std::array<std::byte, pattern_length * sizeof(int64_t)> bytes;
  };

  struct Step {
    Loop loop;
    /// An unused place repeats the first argument.
    std::array<uint16_t, 3> arguments;
    /// The buffer that holds the result. The last step writes the output instead.
    uint16_t buffer;
    Activation activation;
  };

  Program() = default;
  /// Throws unless expression_refusal(expression) is empty.
  explicit Program(sdk::Expression expression);

  std::vector<Source> sources;
  std::vector<Pattern> constants;
  std::vector<Step> steps;
  size_t buffer_count = 0;
  /// The bytes in the widest element that a buffer holds, and in one of the output.
  size_t widest_element = sizeof(float);
  size_t output_element = 0;
};

/// Why an Elementwise expression or an epilogue cannot be compiled; empty if it can.
std::string expression_refusal(sdk::Expression expression);

/// Roughly the time that one element takes on one core, memory traffic aside.
double expression_nanoseconds(sdk::Expression expression);

}  // namespace tenon::common
