// Arithmetic on strides and channel blocks.
#include "cli/check/layer/layout.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

namespace tenon::cli {

std::map<tenon_format, tenon_format_definition>& own_formats() {
  static std::map<tenon_format, tenon_format_definition> formats;
  return formats;
}

Footprint::Footprint(const tenon_tensor& raw) {
  const Tensor tensor(raw);
  if (tensor.count() == 0) return;
  if (const auto own = own_formats().find(raw.format); own != own_formats().end()) {
    size = own->second.byte_size(own->second.user_data, raw.dtype, raw.rank, raw.dims);
    return;
  }
  int64_t lowest = 0;
  int64_t highest = tensor.is_dense() ? sdk::stored_count(tensor.dims(), tensor.format()) - 1 : 0;
  for (size_t axis = 0; axis < tensor.rank() && !tensor.is_dense(); ++axis) {
    const int64_t last = (raw.dims[axis] - 1) * raw.strides[axis];
    lowest += std::min<int64_t>(last, 0);
    highest += std::max<int64_t>(last, 0);
  }
  before = sdk::byte_size(raw.dtype, static_cast<size_t>(-lowest));
  size = sdk::byte_size(raw.dtype, static_cast<size_t>(highest - lowest + 1));
}

size_t element_size(const tenon_tensor& tensor) {
  return sdk::byte_size(tensor.dtype);
}

std::vector<int64_t> unusual_strides(Dims dims, size_t seed) {
  std::mt19937_64 random(seed * 1000003 + static_cast<uint64_t>(sdk::product(dims)));
  std::vector<size_t> inner_first(dims.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  // Views most often keep their last axis dense, and kernels have a path for that.
  const size_t kept = random() % 2;
  for (size_t i = kept + 1; i < dims.size(); ++i) {
    std::swap(inner_first[i], inner_first[kept + random() % (i - kept + 1)]);
  }
  std::vector<int64_t> strides(dims.size());
  int64_t stride = 1;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i >= kept) stride += static_cast<int64_t>(random() % 2);
    strides[inner_first[i]] = i >= kept && random() % 4 == 0 ? -stride : stride;
    stride *= dims[inner_first[i]];
  }
  return strides;
}

Bytes spread_out(const Bytes& elements, const tenon_tensor& strided, std::byte filler) {
  const Footprint footprint(strided);
  const auto size = static_cast<int64_t>(element_size(strided));
  Bytes spread(footprint.size, filler);
  std::byte* first = spread.data() + footprint.before;
  for (int64_t i = 0, count = Tensor(strided).count(); i < count; ++i) {
    int64_t position = 0;
    for (int64_t axis = strided.rank - 1, rest = i; axis >= 0; rest /= strided.dims[axis--]) {
      position += rest % strided.dims[axis] * strided.strides[axis];
    }
    std::memcpy(first + position * size, elements.data() + i * size, static_cast<size_t>(size));
  }
  return spread;
}

void check_padding(const Bytes& stored, const tenon_tensor& raw, std::byte zero_point,
                   std::string_view name) {
  const int64_t lanes = TENON_FORMAT_LANES(raw.format);
  if (lanes == 0 || raw.dims[1] % lanes == 0 || sdk::is_narrow(raw.dtype)) return;
  const size_t size = element_size(raw);
  const Bytes zero(size, zero_point);
  Bytes negative_zero = zero;
  if (sdk::is_float(raw.dtype)) negative_zero.back() = std::byte{0x80};
  const int64_t blocks = sdk::ceil_div(raw.dims[1], lanes);
  const int64_t block = sdk::product(Tensor(raw).dims().subspan(2)) * lanes;
  for (int64_t image = 1; image <= raw.dims[0]; ++image) {
    for (int64_t i = (image * blocks - 1) * block; i < image * blocks * block; ++i) {
      const std::byte* lane = stored.data() + static_cast<size_t>(i) * size;
      if (i % lanes < raw.dims[1] % lanes || std::memcmp(lane, zero.data(), size) == 0 ||
          std::memcmp(lane, negative_zero.data(), size) == 0) {
        continue;
      }
      breach("padding lane {} of {}, which has {} channels, does not hold zero", i % lanes, name,
             raw.dims[1]);
    }
  }
}

}  // namespace tenon::cli
