// Applies any epilogue, in place, to a piece of a kernel's output that is still in cache.
//
//   accept:       if (auto why = expression_refusal(node.expression()); !why.empty()) decline
//   constructor:  keep simplified(node.expression())
//   resize:       split = split_epilogue(kept, takes);  Epilogue(split.remainder, context)
//   run:          epilogue.apply(context, output + begin, {begin, count, rows, row_stride})
#pragma once

#include <tenon/sdk/context.hpp>

#include "common/expression/evaluator.hpp"
#include "common/expression/program.hpp"
#include "common/expression/split.hpp"

namespace tenon::common {

class Epilogue {
 public:
  Epilogue() = default;

  /// For a result of these dimensions and this format. The inputs that `expression` reads are
  /// plain or in that format, and broadcast to it. `expression` may be empty.
  Epilogue(sdk::Expression expression, const sdk::Operands& operands, sdk::Dims dims,
           tenon_format format) {
    if (expression.empty()) return;
    program_ = Program(expression);
    evaluator_ = Evaluator(program_, operands, dims, format);
  }

  /// For output 0.
  Epilogue(sdk::Expression expression, const sdk::Operands& operands)
      : Epilogue(expression, operands, operands.output(0).dims(), operands.output(0).format()) {}

  bool empty() const { return program_.steps.empty(); }

  /// `data` is the piece's first element, in the output or in a buffer. Padding lanes end as zero
  /// unless the epilogue is empty. A row costs about 20 ns more than its elements, so long rows are
  /// best. Allocates nothing; many threads may call it at once.
  void apply(const sdk::Operands& operands, float* data, const Piece& piece) const {
    if (!empty()) evaluator_.run(program_, operands, reinterpret_cast<std::byte*>(data), piece);
  }

 private:
  Program program_;
  Evaluator evaluator_;
};

}  // namespace tenon::common
