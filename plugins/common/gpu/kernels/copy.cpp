// Turns regions into the tables of copy.cl.
#include "common/gpu/kernels/copy.hpp"

#include <algorithm>
#include <numeric>

namespace tenon::gpu {
namespace {

constexpr size_t inputs_per_launch = 6;

/// `inputs` lists, for each of the kernel's tensors, the step's input.
Launch make_copy(const sdk::ResizeContext& context, std::span<const tenon_region> regions,
                 const std::vector<int32_t>& inputs, int64_t group_size) {
  const tenon_dtype dtype = context.output(0).dtype();
  int64_t common = 0;
  for (const tenon_region& region : regions) common = std::gcd(common, granule(region));
  const int64_t width = elements_per_word(dtype, common);

  std::vector<int64_t> entries;
  std::vector<int64_t> axes;
  int64_t items = 0;
  for (const tenon_region& region : regions) {
    const auto place = std::find(inputs.begin(), inputs.end(), region.input) - inputs.begin();
    entries.insert(entries.end(),
                   {items, region.input == filling ? filling : place, region.source_offset / width,
                    region.target_offset / width, std::ssize(axes) / 4, region.rank});
    int64_t count = 1;
    for (int32_t i = 0; i < region.rank; ++i) {
      const tenon_region_axis& axis = region.axes[i];
      const int64_t shrink = i + 1 == region.rank ? 1 : width;
      const int64_t size = axis.size * shrink / width;
      axes.insert(axes.end(), {size, axis.source_stride / shrink, axis.target_stride / shrink, 0});
      count *= size;
    }
    items += count;
  }

  Launch launch(context, word_source(dtype, width).file("kernels/copy.cl"), "copy_regions");
  for (size_t i = 0; i < inputs_per_launch; ++i) {
    const bool is_read = i < inputs.size() && inputs[i] != filling;
    if (is_read) {
      launch.input(static_cast<size_t>(inputs[i]));
    } else {
      launch.absent();
    }
  }
  launch.output(0).index_table(entries).index_table(axes).integer(std::ssize(regions));
  launch.index(items)
      .integer(inputs[0] == filling ? context.raster().fill_byte : 0)
      .over(items, group_size);
  return launch;
}

}  // namespace

int64_t granule(const tenon_region& region) {
  if (region.rank == 0) return 1;
  const std::span axes(region.axes, static_cast<size_t>(region.rank));
  if (axes.back().source_stride != 1 || axes.back().target_stride != 1) return 1;
  int64_t common = std::gcd(axes.back().size, std::gcd(region.source_offset, region.target_offset));
  for (const tenon_region_axis& axis : axes.first(axes.size() - 1)) {
    common = std::gcd(common, std::gcd(axis.source_stride, axis.target_stride));
  }
  return common;
}

const tenon_region_axis* transposed_axis(const tenon_region& region) {
  constexpr int64_t least_side = 8;
  constexpr int64_t least_count = 1 << 14;
  const std::span axes(region.axes, static_cast<size_t>(region.rank));
  if (axes.empty() || axes.back().target_stride != 1 || axes.back().size < least_side ||
      std::abs(axes.back().source_stride) <= 1) {
    return nullptr;
  }
  int64_t count = 1;
  const tenon_region_axis* contiguous = nullptr;
  for (const tenon_region_axis& axis : axes) {
    count *= axis.size;
    if (axis.source_stride == 1 && axis.size >= least_side) contiguous = &axis;
  }
  return count >= least_count ? contiguous : nullptr;
}

void visit_by_inputs(std::vector<tenon_region> regions, size_t most_inputs,
                     const RegionVisitor& visit) {
  std::sort(regions.begin(), regions.end(), [](const tenon_region& a, const tenon_region& b) {
    return std::pair(a.input, a.target_offset) < std::pair(b.input, b.target_offset);
  });
  for (auto first = regions.begin(); first != regions.end();) {
    std::vector<int32_t> inputs;
    auto last = first;
    for (; last != regions.end(); ++last) {
      if (!inputs.empty() && inputs.back() == last->input) continue;
      if (inputs.size() == most_inputs) break;
      inputs.push_back(last->input);
    }
    visit({first, last}, inputs);
    first = last;
  }
}

void add_copies(Launches& launches, const sdk::ResizeContext& context,
                std::span<const tenon_region> regions, int64_t group_size) {
  visit_by_inputs({regions.begin(), regions.end()}, inputs_per_launch,
                  [&](auto some, const auto& inputs) {
                    launches.add(make_copy(context, some, inputs, group_size));
                  });
}

void add_whole_copy(Launches& launches, const sdk::ResizeContext& context, int32_t input,
                    int64_t group_size) {
  const sdk::Tensor output = context.output(0);
  const tenon_region_axis axis{sdk::stored_count(output.dims(), output.format()), 1, 1};
  const tenon_region whole{.input = input, .rank = 1, .axes = &axis};
  launches.add(make_copy(context, {&whole, 1}, {input}, group_size));
}

int64_t elements_per_word(tenon_dtype dtype, int64_t count) {
  return std::gcd(count, static_cast<int64_t>(Device::least_alignment / sdk::byte_size(dtype)));
}

Source word_source(tenon_dtype dtype, int64_t elements) {
  Source source = wide_source();
  source.define("W", sdk::text("u", 8 * sdk::byte_size(dtype, static_cast<size_t>(elements))));
  return source;
}

}  // namespace tenon::gpu
