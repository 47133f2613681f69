// Cases for the narrow dtypes, and for products with weights that are quantised in blocks.
#include "cli/check/cases/generators.hpp"

namespace tenon::cli {
namespace {

void write_narrow_cast(Draft& draft, const std::string& op) {
  const auto last = std::ssize(sdk::narrow_dtypes) - 1;
  const tenon_dtype narrow = sdk::narrow_dtypes[static_cast<size_t>(draft.number(0, last))].dtype;
  const tenon_dtype from = op == "Widen" ? narrow : TENON_FLOAT32;
  const tenon_dtype to = op == "Widen" ? TENON_FLOAT32 : narrow;
  draft.require_opset(25);
  draft.is_exact = true;
  const Value x = draft.input(from, draft.shape(1, 4));
  draft.outputs = {draft.node("Cast", {x}, {{"to", int64_t{to}}}, to)};
}

/// The input is in 64ths, with 127 of them in every 16 elements, so rounding to 8 bits keeps it.
void write_block_product(Draft& draft, const std::string& /*op*/) {
  const auto bits = draft.pick<int64_t>({4, 8, 2});
  const auto block = draft.pick<int64_t>({32, 16, 128});
  const int64_t depth = draft.size(1, 300, 1024);
  const int64_t columns = draft.size(1, 100, 1024);
  const int64_t blocks = sdk::ceil_div(depth, block);
  const auto element = [&](size_t /*data_set*/, size_t position) {
    const bool is_largest = position % static_cast<size_t>(depth) % 16 == 0;
    return static_cast<Number>(is_largest ? 127 : draft.number(-127, 127)) / 64;
  };
  const Extent rows = draft.or_empty(draft.extent(1, draft.pick({4, 30}), 1));
  const Spread bytes{0, 25.5};
  const double step = 0.2 / static_cast<double>(1 << bits);
  const Values operands = {
      draft.filled_input(TENON_FLOAT32, {rows, depth}, element),
      draft.constant(TENON_UINT8, {columns, blocks, block * bits / 8}, bytes),
      draft.constant(TENON_FLOAT32, {columns, blocks}, {step / 2, step}),
      draft.chance(0.5)
          ? draft.constant(TENON_UINT8, {columns, sdk::ceil_div(blocks * bits, 8)}, bytes)
          : Value(),
      Value(),
      draft.chance(0.5) ? draft.constant(TENON_FLOAT32, {columns}) : Value()};
  draft.outputs = {draft.node("com.microsoft::MatMulNBits", operands,
                              {{"K", depth},
                               {"N", columns},
                               {"bits", bits},
                               {"block_size", block},
                               {"accuracy_level", draft.pick<int64_t>({0, 4})}})};
}

}  // namespace

void add_narrow_generators(Generators& all) {
  for (const char* op : {"Widen", "Narrow"}) all.push_back({op, "", write_narrow_cast});
  all.push_back({"Linear", "", write_block_product});
}

}  // namespace tenon::cli
