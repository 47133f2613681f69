// Finds a head's operands, and reads its mask.
#include "cpu/attention/problem.hpp"

#include "cpu/attention/weigh.hpp"

namespace tenon::cpu::attention {

const float* Mask::row(int64_t query, gemm::Range keys, float* room) const {
  const int64_t start = query * query_stride + keys.begin * key_stride;
  if (key_stride == 1 && floats != nullptr) return floats + start;
  if (key_stride == 1) {
    bias_from_bools(bools + start, keys.size(), room);
    return room;
  }
  for (int64_t i = 0, at = start; i < keys.size(); ++i, at += key_stride) {
    room[i] = floats != nullptr ? floats[at] : bools[at] != 0 ? 0 : hidden;
  }
  return room;
}

Tensors::Strided::Strided(const sdk::Tensor& tensor) : data(tensor.bytes()) {
  const sdk::PerAxis given = tensor.strides();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    strides[axis] = tensor.dims()[axis] == 1 ? 0 : given[axis];
  }
}

gemm::StridedMatrix Tensors::Strided::matrix(int64_t item, int64_t head) const {
  return {reinterpret_cast<const float*>(data) + offset(item, head), strides[2], strides[3]};
}

Tensors::Tensors(const Problem& problem, const sdk::RunContext& context)
    : problem_(&problem),
      queries_(context.input(0)),
      keys_(context.input(1)),
      values_(context.input(2)),
      result_(context.output(0).data<float>()) {
  if (!context.has_input(3)) return;
  mask_ = Strided(context.input(3));
  mask_has_bools_ = context.input(3).dtype() == TENON_BOOL;
}

Head Tensors::head(int64_t item, int64_t head) const {
  const int64_t group = head / problem_->group_size();
  Mask mask{.query_stride = mask_.strides[2], .key_stride = mask_.strides[3]};
  if (mask_.data != nullptr && mask_has_bools_) {
    mask.bools = reinterpret_cast<const uint8_t*>(mask_.data) + mask_.offset(item, head);
  } else if (mask_.data != nullptr) {
    mask.floats = mask_.matrix(item, head).data;
  }
  const int64_t stride = problem_->heads * problem_->value_size;
  return {queries_.matrix(item, head),
          keys_.matrix(item, group),
          values_.matrix(item, group),
          mask,
          result_ + item * problem_->queries * stride + head * problem_->value_size,
          stride};
}

}  // namespace tenon::cpu::attention
