// MatMulNBits and GatherBlockQuantized, as DequantizeLinear of the file's bytes and a float op.
#include <tenon/sdk/tensor.hpp>

#include "core/ops/microsoft/list.hpp"

namespace tenon::core {
namespace {

DType unsigned_dtype_of_width(const Lowering& g) {
  const int64_t bits = g.attributes().integer("bits");
  if (bits == 8) return TENON_UINT8;
  if (bits == 4) return TENON_UINT4;
  if (bits == 2) return TENON_UINT2;
  unsupported("bits is {}; 2, 4 and 8 are supported", bits);
}

int64_t elements_in_byte(DType dtype) {
  return static_cast<int64_t>(8 / sdk::dtype_info(dtype).bits);
}

/// A constant of uint8 as `dtype` and `dims`, where each row of the last axis starts a new byte.
Term unpacked_rows(const Lowering& g, const Term& bytes, DType dtype, Dims dims,
                   std::string_view role) {
  const TensorPtr& constant = bytes.facts().constant;
  if (!constant) unsupported("{} must be a constant", role);
  if (bytes.dtype() != TENON_UINT8) {
    invalid("{} is {} but must be uint8", role, dtype_name(bytes.dtype()));
  }
  const int64_t length = dims.back();
  dims.back() = sdk::round_up(length, elements_in_byte(dtype));
  const size_t needed = checked_byte_size(dtype, dims);
  if (constant->count() != needed) {
    invalid("{} has {} bytes but must have {}", role, constant->count(), needed);
  }
  const Term padded = make_constant(Tensor::reinterpreted(constant, dtype, dims));
  if (length == dims.back()) return padded;
  const Term wide = g.op("Cast", {padded}, {{"to", int{TENON_UINT8}}});
  return g.op("Cast", {g.slice(wide, -1, 0, length)}, {{"to", dtype}});
}

Term middle_of_range(DType dtype) {
  return Builder::scalar(dtype, 1 << (sdk::dtype_info(dtype).bits - 1));
}

/// One float32 for each block of each of the weight's rows, which may come as a flat list.
Term block_table(const Lowering& g, const Term& table, const Dims& dims, std::string_view role) {
  const int64_t count = dims[0] * dims[1];
  if (table.facts().ranked && conflict(product(table.facts().shape), count)) {
    invalid("{} has the shape {} but must have {} elements", role, to_string(table.facts().shape),
            count);
  }
  return g.reshape(cast(table, TENON_FLOAT32), {dims[0], dims[1]});
}

Terms lower_matmul_nbits(const Lowering& g) {
  refuse_input(g, 4, "g_idx");
  const DType dtype = unsigned_dtype_of_width(g);
  const int64_t depth = count_attribute(g.attributes(), "K");
  const int64_t block = count_attribute(g.attributes(), "block_size");
  if (block < 16 || (block & (block - 1)) != 0) {
    invalid("block_size is {} but must be a power of 2 from 16 up", block);
  }
  const Dims blocks = {count_attribute(g.attributes(), "N"), sdk::ceil_div(depth, block)};
  const int64_t padding = blocks[1] * block - depth;
  const Term a = g.input(0, Domain::floats, "A");
  require_least_rank(a.facts(), 1, "A");
  if (conflict(known_dim(a, -1), depth)) {
    invalid("A has the shape {} but K is {}", to_string(a.facts().shape), depth);
  }
  Term x = g.compute(cast(a, TENON_FLOAT32));
  // Zeros meet the padding of the last block, so the weights stay as they lie.
  if (padding != 0) x = g.op("Pad", {x, g.list({0, padding}), {}, g.list({-1})});

  const Term weights = unpacked_rows(g, g.input(1), dtype, {blocks[0], depth + padding}, "B");
  const Term scales = block_table(g, g.input_like(2, 0, "scales"), blocks, "scales");
  const Term given = g.input(3);
  const bool is_real = given.present() && sdk::is_float(given.dtype());
  const Term zero_points = given.present() && !is_real
                               ? unpacked_rows(g, given, dtype, blocks, "zero_points")
                               : middle_of_range(dtype);
  const Term reals = g.op("DequantizeLinear", {weights, scales, zero_points},
                          {{"axis", 1}, {"block_size", block}});
  const Term bias = g.input_like(5, 0, "bias");
  const bool may_round = g.attributes().integer("accuracy_level") == 4;
  Term y = g.op("Linear", {x, reals, bias.present() ? cast(bias, TENON_FLOAT32) : bias},
                {{"transpose_b", 1}, {"rounding", may_round ? "free" : "none"}});
  if (is_real) {
    // (q - z) s = (q - middle) s + (middle - z) s, and the second term is the same through a block.
    const Term middle = zero_points.number().value_or(0);
    const Term offsets = (middle - block_table(g, given, blocks, "zero_points")) * scales;
    const Term in_blocks = g.reshape(x, {g.shape(x, 0, -1), blocks[1], block});
    y = y + g.matmul(g.squeeze(g.reduce("sum", in_blocks, -1), {-1}), offsets, true);
  }
  return {cast(y, a.dtype())};
}

Terms lower_gather_block_quantized(const Lowering& g) {
  Term data = g.input(0);
  const Term scales = g.input(2, Domain::floats, "scales");
  Term zero_points = g.input_like(3, 0, "zero_points");
  if (data.dtype() == TENON_UINT8) {
    if (!data.facts().constant || !scales.facts().constant) {
      unsupported("data and scales must be constants");
    }
    require_least_rank(data.facts(), 1, "data");
    require_least_rank(scales.facts(), 1, "scales");
    const DType dtype = unsigned_dtype_of_width(g);
    Dims dims = data.facts().constant->dims();
    dims.back() *= elements_in_byte(dtype);
    data = unpacked_rows(g, data, dtype, dims, "data");
    const Dims& blocks = scales.facts().constant->dims();
    zero_points = zero_points.present()
                      ? unpacked_rows(g, zero_points, dtype, blocks, "zero_points")
                      : middle_of_range(dtype);
  }
  const Term table = g.op("DequantizeLinear", {data, cast(scales, TENON_FLOAT32), zero_points},
                          {{"axis", g.attributes().integer("quantize_axis")},
                           {"block_size", count_attribute(g.attributes(), "block_size")}});
  return {cast(g.gather(table, g.attributes().integer("gather_axis"), g.input(1)), scales.dtype())};
}

}  // namespace

void add_block_quantised_ops(Ops& ops) {
  ops.push_back(microsoft_op({.name = "MatMulNBits",
                              .inputs = {3, 6},
                              .defaults = {{"accuracy_level", 0}, {"bits", 4}},
                              .other_attributes = {"K", "N", "block_size"}},
                             lower_matmul_nbits));
  ops.push_back(microsoft_op(
      {.name = "GatherBlockQuantized",
       .inputs = {3, 4},
       .defaults = {{"bits", 4}, {"block_size", 128}, {"gather_axis", 0}, {"quantize_axis", 1}},
       .takes_narrow = true},
      lower_gather_block_quantized));
}

}  // namespace tenon::core
