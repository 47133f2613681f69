// Products that decode packed weights in registers, and the form in which they read their input.
#pragma once

#include "common/gemm/finish.hpp"
#include "common/gemm/grid.hpp"
#include "cpu/weights/packed.hpp"

namespace tenon::cpu::weights {

/// Whether this instruction set has the integer dot products for an input that is rounded.
bool can_round();

/// A staged row of the input has a record for each chunk: the sum of its elements, their scale,
/// and the elements, as floats or rounded to int8. What lies past k is zero.
struct Staging {
  enum Field : uint8_t { sum, scale, elements };

  Staging(const Layout& layout, bool rounds)
      : is_rounded(rounds),
        record_floats(elements + (rounds ? layout.chunk / 4 : layout.chunk)),
        row_floats(record_floats * layout.chunks) {}

  bool is_rounded;
  int64_t record_floats;
  int64_t row_floats;
};

void stage_row(const Layout& layout, const Staging& staging, const float* row, float* staged);

/// c = finish(a * weights), for staged rows of a. The rows of c have the weights' n elements.
struct StripProduct {
  const PackedMatrix* weights;
  Staging staging;
  const float* a;
  float* c;
  common::gemm::Finish finish;
};

/// The task's columns begin at a tile.
void multiply_strips(const StripProduct& product, const common::gemm::Task& task);

/// Writes the weights of some chunks and columns as a panel for gemm::multiply_panel, whose rows
/// are gemm::padded_columns apart. The columns begin at a strip.
void dequantise_panel(const PackedMatrix& weights, common::gemm::Range chunks,
                      common::gemm::Range columns, float* panel);

}  // namespace tenon::cpu::weights
