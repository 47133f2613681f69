// Allocates packed weights.
#include "bolt/layers/packing.hpp"

#include <cstring>
#include <new>

#include <sys/mman.h>

namespace tenon::bolt {

PackedFloats::PackedFloats(int64_t count) {
  constexpr size_t line = 64;
  constexpr size_t huge_page = size_t{2} << 20U;
  const size_t bytes = static_cast<size_t>(std::max<int64_t>(count, 1)) * sizeof(float);
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= huge_page ? huge_page : line, bytes) != 0) {
    throw std::bad_alloc();
  }
  data_.reset(static_cast<float*>(memory));
  // Weights stream once a run, so each small page would cost a walk of the page tables.
  if (bytes >= huge_page) madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
  std::memset(memory, 0, bytes);
}

PackedFloats pack_bias(const sdk::Node& node, int64_t channels) {
  PackedFloats packed(block_count(channels) * lanes());
  if (node.has_input(2)) {
    const std::span<const float> bias = node.constant<float>(2);
    if (std::ssize(bias) != channels) {
      sdk::fail(TENON_ERROR_INVALID_MODEL, "the bias has ", bias.size(), " values for ", channels,
                " output channels");
    }
    std::copy(bias.begin(), bias.end(), packed.data());
  }
  return packed;
}

}  // namespace tenon::bolt
