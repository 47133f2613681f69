// Walks a sparse tensor's tree, in which each level picks an index on one axis or within a block.
#include "core/import/tflite/sparse.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace tenon::core::tflite {
namespace {

struct Level {
  int64_t size = 0;
  int64_t stride = 0;  // in the dense tensor
  bool is_compressed = false;
  Dims starts;  // for each node of the level above, where its children begin among `indices`
  Dims indices;
};

/// Calls `use` with a list of whichever width it has, or with null.
auto with_list(schema::Numbers kind, const void* table, const auto& use) {
  if (table == nullptr) return use(static_cast<const flatbuffers::Vector<int32_t>*>(nullptr));
  if (kind == schema::Numbers_Ints) return use(static_cast<const schema::Ints*>(table)->values());
  if (kind == schema::Numbers_Shorts) {
    return use(static_cast<const schema::Shorts*>(table)->values());
  }
  if (kind != schema::Numbers_Bytes) invalid("its sparse indices are of an unknown type");
  return use(static_cast<const schema::Bytes*>(table)->values());
}

Dims read_numbers(schema::Numbers kind, const void* table) {
  return with_list(kind, table, [](const auto* list) { return numbers(list); });
}

/// The sizes and strides of the tensor's axes, counted in blocks, and then of those in a block.
std::vector<Level> split_into_blocks(const schema::Sparsity& sparsity, const Dims& dims) {
  const Dims order = numbers(sparsity.order());
  std::vector<Level> axes(dims.size());
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0; stride *= dims[axis]) {
    axes[axis] = {.size = dims[axis], .stride = stride};
  }
  for (const int64_t axis : numbers(sparsity.blocked_axes())) {
    const auto level = std::find(order.begin(), order.end(), std::ssize(axes)) - order.begin();
    const int64_t block = table_at(sparsity.levels(), level, "sparse level").size();
    const auto index = static_cast<size_t>(axis);
    if (index >= dims.size() || block < 1 || block > axes[index].size ||
        axes[index].size % block != 0) {
      invalid("its sparse blocks of {} do not fit axis {}", block, axis);
    }
    axes.push_back({.size = block, .stride = axes[index].stride});
    axes[index] = {.size = axes[index].size / block, .stride = axes[index].stride * block};
  }
  return axes;
}

std::vector<Level> read_levels(const schema::Sparsity& sparsity, const Dims& dims) {
  const Dims order = numbers(sparsity.order());
  Dims each(dims.size() + numbers(sparsity.blocked_axes()).size());
  std::iota(each.begin(), each.end(), 0);
  if (each.size() > 2 * dims.size() || !std::ranges::is_permutation(order, each)) {
    invalid("its sparse levels do not name each axis once");
  }
  const std::vector<Level> axes = split_into_blocks(sparsity, dims);
  std::vector<Level> levels;
  for (const int64_t axis : order) {
    const schema::Level& stored = table_at(sparsity.levels(), std::ssize(levels), "sparse level");
    Level& level = levels.emplace_back(axes[static_cast<size_t>(axis)]);
    level.is_compressed = stored.is_compressed();
    if (!level.is_compressed) continue;
    level.starts = read_numbers(stored.starts_type(), stored.starts());
    level.indices = read_numbers(stored.indices_type(), stored.indices());
    const auto is_outside = [&](int64_t index) { return index < 0 || index >= level.size; };
    if (level.starts.empty() || level.starts.front() < 0 || !std::ranges::is_sorted(level.starts) ||
        level.starts.back() > std::ssize(level.indices) ||
        std::ranges::any_of(level.indices, is_outside)) {
      invalid("its sparse indices are out of range");
    }
  }
  return levels;
}

struct Expansion {
  void visit(std::span<const Level> levels, size_t node, int64_t offset) const {
    if (levels.empty()) {
      if (node >= values.size() / width) invalid("it has too few values for its sparse indices");
      std::memcpy(dense + static_cast<size_t>(offset) * width, &values[node * width], width);
      return;
    }
    const Level& level = levels.front();
    if (level.is_compressed && node + 1 >= level.starts.size()) {
      invalid("its sparse indices are too few");
    }
    const auto size = static_cast<size_t>(level.size);
    const size_t first =
        level.is_compressed ? static_cast<size_t>(level.starts[node]) : node * size;
    const size_t end =
        level.is_compressed ? static_cast<size_t>(level.starts[node + 1]) : first + size;
    for (size_t child = first; child < end; ++child) {
      const auto index =
          level.is_compressed ? level.indices[child] : static_cast<int64_t>(child - first);
      visit(levels.subspan(1), child, offset + index * level.stride);
    }
  }

  Bytes values;
  size_t width;  // of an element, in bytes
  std::byte* dense;
};

}  // namespace

size_t count_numbers(const schema::Sparsity& sparsity) {
  const auto length = [](const auto* list) -> size_t { return list == nullptr ? 0 : list->size(); };
  size_t count = length(sparsity.order()) + length(sparsity.blocked_axes());
  // Each axis has at most two levels.
  const size_t levels = std::min<size_t>(length(sparsity.levels()), size_t{2} * TENON_MAX_RANK);
  for (size_t i = 0; i < levels; ++i) {
    const schema::Level& level = *sparsity.levels()->Get(static_cast<flatbuffers::uoffset_t>(i));
    if (!level.is_compressed()) continue;
    count += with_list(level.starts_type(), level.starts(), length) +
             with_list(level.indices_type(), level.indices(), length);
  }
  return count;
}

TensorPtr densify(const schema::Sparsity& sparsity, DType dtype, const Dims& dims, Bytes values) {
  if (sdk::is_narrow(dtype)) unsupported("it is sparse and {}", dtype_name(dtype));
  const size_t bytes = checked_byte_size(dtype, dims);
  const auto dense = Tensor::allocate(dtype, dims);
  if (bytes == 0) return dense;
  std::memset(dense->data(), 0, bytes);
  Expansion{values, sdk::byte_size(dtype), dense->data()}.visit(read_levels(sparsity, dims), 0, 0);
  return dense;
}

}  // namespace tenon::core::tflite
