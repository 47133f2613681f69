// The C API's reading of tensors.
#include <tenon/sdk/tensor.hpp>

#include <algorithm>

#include "core/graph/own_format.hpp"
#include "core/raster/algebra.hpp"
#include "core/raster/formats.hpp"
#include "core/registry/plugin.hpp"
#include "host/api/boundary.hpp"

using namespace tenon;

namespace {

/// The stored regions that lay a tensor out in row-major order.
core::Regions regions_to_plain(const sdk::Tensor& tensor) {
  if (tensor.is_dense()) {
    const core::Region whole = core::contiguous_region(0, tensor.count());
    return core::to_stored(whole, {tensor.dims(), tensor.format()}, {tensor.dims()})
        .value_or(core::Regions());
  }
  core::Regions regions(1);
  const sdk::PerAxis given = tensor.strides();
  const sdk::PerAxis dense = sdk::dense_strides(tensor.dims());
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    regions[0].axes.push_back({tensor.dims()[axis], given[axis], dense[axis]});
  }
  core::canonicalise(regions);
  return regions;
}

/// Copies to the host all of a device's memory that a tensor spans, and points the tensor there.
core::Memory download(tenon_tensor& raw) {
  const sdk::Tensor tensor(raw);
  int64_t lowest = 0;
  int64_t highest = 0;
  for (size_t axis = 0; axis < tensor.rank() && !tensor.is_dense(); ++axis) {
    const int64_t reach = (tensor.dims()[axis] - 1) * raw.strides[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  const size_t before = sdk::byte_size(raw.dtype, static_cast<size_t>(-lowest));
  core::Memory copy(tensor.is_dense()
                        ? core::checked_byte_size(raw.dtype, tensor.dims(), raw.format)
                        : before + sdk::byte_size(raw.dtype, static_cast<size_t>(highest + 1)));
  core::Queue queue(*static_cast<const core::Device*>(raw.on_device));
  queue.download(raw.memory, raw.offset - before, copy.data(), copy.size());
  queue.finish();
  raw.memory = copy.data();
  raw.offset = before;
  return copy;
}

/// Goes through a tensor of the core's, since the target need not be aligned.
void unpack(const core::OwnFormat& format, tenon_tensor packed, std::byte* target) {
  packed.struct_size = sizeof packed;
  packed.on_device = nullptr;
  const auto plain = core::Tensor::allocate(packed.dtype, {packed.dims, packed.dims + packed.rank});
  format.convert(packed, plain->view());
  std::copy_n(plain->data(), plain->byte_size(), target);
}

void require_known_layout(const sdk::Tensor& tensor) {
  if (sdk::dtype_info(tensor.dtype()).bits == 0) {
    core::fail(TENON_ERROR_INVALID_ARGUMENT, "the tensor's dtype is {}, which is none",
               tensor.dtype());
  }
  const tenon_format format = tensor.format();
  if (format == TENON_FORMAT_PLAIN) return;
  const bool has_channels = format == TENON_FORMAT_CHANNELS_LAST || TENON_FORMAT_LANES(format) != 0;
  if (tensor.is_dense() && (has_channels ? tensor.rank() >= 2 : core::is_own_format(format)))
    return;
  core::fail(TENON_ERROR_INVALID_ARGUMENT, "no {} tensor of rank {} has the format {}",
             tensor.is_dense() ? "dense" : "strided", tensor.rank(), core::format_name(format));
}

void read(tenon_tensor raw, void* target, size_t size) {
  const sdk::Tensor tensor(raw);
  require_known_layout(tensor);
  const size_t bytes = core::checked_byte_size(tensor.dtype(), tensor.dims());
  if (bytes == 0) return;
  if (raw.memory == nullptr) {
    core::fail(TENON_ERROR_INVALID_ARGUMENT, "the tensor has no elements to read: it is packed");
  }
  if (size < bytes) {
    core::fail(TENON_ERROR_INVALID_ARGUMENT, "the tensor has {} bytes but the target holds {}",
               bytes, size);
  }
  std::byte* first = &api::required(static_cast<std::byte*>(target), "target");
  const core::Memory downloaded = raw.on_device != nullptr ? download(raw) : core::Memory();
  if (const core::OwnFormat* own = core::OwnFormat::find(raw.format)) {
    return unpack(*own, raw, first);
  }
  if (tensor.is_dense() && tensor.format() == TENON_FORMAT_PLAIN) {
    std::copy_n(tensor.bytes(), bytes, first);
    return;
  }
  if (sdk::dtype_info(tensor.dtype()).bits < 8) {
    core::unsupported("a tensor of {} must be plain and dense", core::dtype_name(tensor.dtype()));
  }
  for (const core::Region& region : regions_to_plain(tensor)) {
    core::copy_region(region, sdk::byte_size(tensor.dtype()), tensor.bytes(), first);
  }
}

}  // namespace

tenon_tensor api::required_tensor(const tenon_tensor* tensor) {
  constexpr size_t least_size = offsetof(tenon_tensor, strides);
  if (required(tensor, "tensor").struct_size < least_size) {
    core::fail(TENON_ERROR_INVALID_ARGUMENT, "the tensor's struct_size is {}; set it to its sizeof",
               tensor->struct_size);
  }
  const tenon_tensor copy = core::read_struct(tensor);
  if (copy.rank < 0 || copy.rank > TENON_MAX_RANK) {
    core::fail(TENON_ERROR_INVALID_ARGUMENT, "the tensor's rank is {} but must be from 0 to {}",
               copy.rank, TENON_MAX_RANK);
  }
  if (copy.rank != 0) required(copy.dims, "dims");
  return copy;
}

tenon_status tenon_tensor_read(const tenon_tensor* tensor, void* target, size_t size) {
  return api::guard([&] { read(api::required_tensor(tensor), target, size); });
}

tenon_status tenon_tensor_parse_onnx(const void* bytes, size_t size, tenon_tensor** tensor) {
  return api::guard([&] {
    api::required(tensor, "tensor") = nullptr;
    const auto* first = static_cast<const std::byte*>(bytes);
    if (size != 0) api::required(first, "bytes");
    const core::TensorPtr elements = core::Tensor::aligned(core::parse_onnx_tensor({first, size}));
    *tensor = new api::OwnedTensor{elements->view(), elements};
  });
}

void tenon_tensor_destroy(tenon_tensor* tensor) {
  api::destroy(static_cast<api::OwnedTensor*>(tensor));
}
