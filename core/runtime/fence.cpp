// Poisons an arena, and opens the operands and the scratch memory that lie in it.
#include "core/runtime/fence.hpp"

#ifdef TENON_SANITIZE
#include <sanitizer/asan_interface.h>
#include <tenon/sdk/tensor.hpp>

#include "core/graph/tensor.hpp"

namespace tenon::core {
namespace {

/// From the first byte that any element has to the last.
std::span<const std::byte> extent_of(const sdk::Tensor& tensor) {
  const size_t bytes = checked_byte_size(tensor.dtype(), tensor.dims(), tensor.format());
  if (tensor.is_dense() || bytes == 0) return {tensor.bytes(), bytes};
  const auto size = static_cast<int64_t>(sdk::byte_size(tensor.dtype()));
  const std::byte* begin = tensor.bytes();
  const std::byte* end = begin + size;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.dims()[axis] - 1) * tensor.abi().strides[axis] * size;
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

void open_operands(const Memory& arena, std::span<const tenon_tensor* const> operands) {
  for (const tenon_tensor* operand : operands) {
    if (operand == nullptr || operand->memory != arena.data()) continue;
    const std::span<const std::byte> extent = extent_of(sdk::Tensor(*operand));
    ASAN_UNPOISON_MEMORY_REGION(extent.data(), extent.size());
  }
}

}  // namespace

Fence::Fence(const Memory& arena, const tenon_run_context& context, size_t scratch_size)
    : arena_(&arena) {
  ASAN_POISON_MEMORY_REGION(arena.data(), arena.size());
  open_operands(arena, {context.inputs, context.input_count});
  open_operands(arena, {context.outputs, context.output_count});
  if (arena.contains(context.scratch)) ASAN_UNPOISON_MEMORY_REGION(context.scratch, scratch_size);
}

Fence::~Fence() {
  ASAN_UNPOISON_MEMORY_REGION(arena_->data(), arena_->size());
}

}  // namespace tenon::core
#endif
