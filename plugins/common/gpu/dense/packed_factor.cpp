// Rearranges constant weights into panels or an image, and sends them to the device.
#include <algorithm>
#include <memory>

#include "common/gpu/dense/product.hpp"

namespace tenon::gpu {
namespace {

using Layout = PackedFactor::Layout;

/// Writes [matrix, outer / width, depth, width], with zeros past the end of the outer axis.
template <class Word>
void pack(const sdk::Environment& environment, const Word* source, const Layout& layout,
          int64_t width, Word* target) {
  const int64_t panels = sdk::ceil_div(layout.outer, width);
  const int64_t outer_stride = layout.is_depth_major ? 1 : layout.depth;
  const int64_t depth_stride = layout.is_depth_major ? layout.outer : 1;
  const auto pack_panel = [&](int64_t panel) {
    const int64_t first = panel % panels * width;
    const int64_t count = std::min(width, layout.outer - first);
    const Word* from = source + panel / panels * layout.outer * layout.depth + first * outer_stride;
    Word* to = target + panel * layout.depth * width;
    for (int64_t k = 0; k < layout.depth; ++k, from += depth_stride, to += width) {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * outer_stride];
      std::fill(to + count, to + width, Word{0});
    }
  };
  const int64_t grain = 1 + (1 << 14) / (1 + layout.depth * width);
  environment.parallel_for(layout.matrices * panels, grain, [&](size_t begin, size_t end) {
    for (size_t panel = begin; panel < end; ++panel) pack_panel(static_cast<int64_t>(panel));
  });
}

/// In pixels of four elements.
Extent image_size(const Layout& layout) {
  return {sdk::ceil_div(layout.outer, 4), layout.matrices * layout.depth};
}

bool fits_image(const Layout& layout, tenon_dtype dtype, const Limits& limits) {
  const Extent size = image_size(layout);
  return dtype != TENON_BFLOAT16 && size.volume() > 0 && size.x <= limits.image_width &&
         size.y <= limits.image_height;
}

const void* elements_of(const sdk::Node& node, size_t input) {
  if (node.input(input).dtype() == TENON_FLOAT32) return node.constant<float>(input).data();
  if (node.input(input).dtype() == TENON_FLOAT16) return node.constant<sdk::Float16>(input).data();
  return node.constant<sdk::BFloat16>(input).data();
}

}  // namespace

PackedFactor::PackedFactor(const sdk::Environment& environment, const void* elements,
                           tenon_dtype dtype, const Layout& layout, bool as_image)
    : layout_(layout),
      is_image_(as_image && fits_image(layout, dtype, environment.device<Device>().limits())) {
  const int64_t width = is_image_ ? sdk::round_up(layout.outer, 4) : panel;
  const size_t size = sdk::byte_size(
      dtype, narrow(layout.matrices * sdk::round_up(layout.outer, width) * layout.depth));
  const auto bytes = std::make_unique_for_overwrite<std::byte[]>(size);
  const auto pack_as = [&]<class Word>(Word) {
    pack(environment, static_cast<const Word*>(elements), layout, width,
         reinterpret_cast<Word*>(bytes.get()));
  };
  if (dtype == TENON_FLOAT32) {
    pack_as(float{});
  } else {
    pack_as(uint16_t{});
  }
  const Device& device = environment.device<Device>();
  memory_ = is_image_ ? device.upload_image(dtype, image_size(layout), bytes.get())
                      : device.upload({bytes.get(), size});
}

PackedFactor::PackedFactor(const sdk::Environment& environment, const sdk::Node& node, size_t input,
                           const Layout& layout, bool as_image)
    : PackedFactor(environment, elements_of(node, input), node.input(input).dtype(), layout,
                   as_image) {}

MatrixStrides PackedFactor::strides(int64_t batches) const {
  const int64_t stride = layout_.depth * (is_image_ ? 1 : sdk::round_up(layout_.outer, panel));
  return {{{batches / layout_.matrices, 0}, {layout_.matrices, stride}}, 1, panel};
}

}  // namespace tenon::gpu
