// Collects a kernel's arguments and its grid, and finds its memory when it runs.
#include "common/gpu/frame/launch.hpp"

#include <algorithm>
#include <limits>

namespace tenon::gpu {
namespace {

/// Leaves room for a grid to be rounded up, and for a loop to step past its end.
constexpr int64_t most_narrow = std::numeric_limits<int32_t>::max() - (1 << 20);

/// The largest count or offset that a walk over the tensor meets.
int64_t reach_of(const sdk::Tensor& tensor) {
  const int64_t count = sdk::stored_count(tensor.dims(), tensor.format());
  if (tensor.is_dense()) return count;
  const sdk::PerAxis strides = tensor.strides();
  int64_t span = 0;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    span += std::abs(strides[axis]) * (tensor.dims()[axis] - 1);
  }
  return std::max(count, span);
}

bool needs_wide_index(const sdk::ResizeContext& context, const Source& source) {
  const std::string_view least_bits = context.option("indices");
  if (!least_bits.empty() && least_bits != "32" && least_bits != "64") {
    sdk::fail(TENON_ERROR_INVALID_ARGUMENT, context.device<Device>().backend(), ".indices is \"",
              least_bits, "\", but must be 32 or 64");
  }
  int64_t reach = 0;
  for (size_t i = 0; i < context.input_count(); ++i) {
    if (context.has_input(i)) reach = std::max(reach, reach_of(context.input(i)));
  }
  for (size_t i = 0; i < context.output_count(); ++i) {
    if (context.has_output(i)) reach = std::max(reach, reach_of(context.output(i)));
  }
  if (source.may_be_wide()) return reach > most_narrow || least_bits == "64";
  narrow(reach);
  return false;
}

/// The values of a tensor's two parameters.
struct Location {
  void* memory;
  uint64_t offset;
};

Location location_of(const sdk::Tensor& tensor) {
  return tensor.count() == 0 ? Location{} : Location{tensor.memory(), tensor.offset()};
}

}  // namespace

int32_t narrow(int64_t number) {
  if (number > most_narrow || number < -most_narrow) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "the size ", number,
              " is too large for this kernel, which counts in 32 bits");
  }
  return static_cast<int32_t>(number);
}

Launch::Launch(const sdk::ResizeContext& context, const Source& source, const char* kernel)
    : device_(&context.device<Device>()),
      is_wide_(needs_wide_index(context, source)),
      function_(device_->compile(
          context, kernel, sdk::text("#define IS_WIDE ", is_wide_ ? 1 : 0, "\n", source.text()))) {}

Launch& Launch::input(size_t index) {
  return add_tensor(Origin::Kind::input, index);
}

Launch& Launch::output(size_t index) {
  return add_tensor(Origin::Kind::output, index);
}

Launch& Launch::scratch(size_t offset) {
  return add_tensor(Origin::Kind::scratch, offset);
}

Launch& Launch::fault() {
  return add({Origin::Kind::fault}, sizeof(void*));
}

Launch& Launch::buffer(const Memory& memory) {
  return value(memories_.emplace_back(memory).get());
}

Launch& Launch::index_table(const std::vector<int64_t>& numbers) {
  if (is_wide_) return table(numbers);
  std::vector<int32_t> narrowed(numbers.size());
  std::transform(numbers.begin(), numbers.end(), narrowed.begin(), narrow);
  return table(narrowed);
}

Launch& Launch::walk(const std::vector<WalkAxis>& axes) {
  std::vector<int64_t> numbers;
  for (const WalkAxis& axis : axes) {
    numbers.insert(numbers.end(), {axis.span, axis.size, axis.stride, 0});
  }
  return (axes.empty() ? buffer(nullptr) : index_table(numbers)).integer(std::ssize(axes));
}

Launch& Launch::index(int64_t number) {
  return is_wide_ ? value(number) : integer(number);
}

Launch& Launch::indices(std::initializer_list<int64_t> numbers) {
  for (const int64_t number : numbers) index(number);
  return *this;
}

Launch& Launch::index4(int64_t x, int64_t y, int64_t z, int64_t w) {
  return is_wide_ ? value(std::array{x, y, z, w}) : integer4(x, y, z, w);
}

Launch& Launch::integers(std::initializer_list<int64_t> numbers) {
  for (const int64_t number : numbers) integer(number);
  return *this;
}

Launch& Launch::integer4(int64_t x, int64_t y, int64_t z, int64_t w) {
  return value(std::array{narrow(x), narrow(y), narrow(z), narrow(w)});
}

int64_t Launch::group_limit() const {
  return std::min(function_->group_limit(), device_->limits().group_extents.x);
}

Launch& Launch::over(int64_t items, int64_t group_size) {
  // The size does not follow the count, since some drivers compile again for each.
  const int64_t size = std::min(group_size, group_limit());
  return in_groups({sdk::ceil_div(items, size)}, {size});
}

Launch& Launch::in_groups(Extent groups, Extent size) {
  const Extent& most = device_->limits().group_extents;
  if (size.volume() > group_limit() || size.y > most.y || size.z > most.z) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "the device cannot run work-groups of ", size.x, " x ",
              size.y, " x ", size.z);
  }
  narrow(groups.x);
  grid_ = {groups, size};
  return *this;
}

Launch& Launch::add(Origin origin, size_t size) {
  if (parameters_.size() == most_parameters) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "a kernel has more than ", most_parameters, " parameters");
  }
  parameters_.push_back({static_cast<uint32_t>(size), origin.kind == Origin::Kind::fixed});
  origins_.push_back(origin);
  return *this;
}

Launch& Launch::add_tensor(Origin::Kind kind, size_t which) {
  return add({kind, which}, sizeof(void*)).add({Origin::Kind::offset}, sizeof(uint64_t));
}

Launch& Launch::add_fixed(std::span<const std::byte> bytes) {
  // A driver may read a vector with an aligned load.
  constexpr size_t alignment = alignof(std::max_align_t);
  const size_t start = (fixed_.size() + alignment - 1) / alignment * alignment;
  fixed_.resize(start);
  fixed_.insert(fixed_.end(), bytes.begin(), bytes.end());
  return add({Origin::Kind::fixed, start}, bytes.size());
}

void Launch::enqueue(const sdk::RunContext& context) const {
  if (grid_.groups.volume() == 0) return;
  std::array<void*, most_parameters> values;
  std::array<Location, most_parameters> locations;
  for (size_t i = 0; i < origins_.size(); ++i) {
    const auto [kind, which] = origins_[i];
    values[i] = &locations[i].memory;
    switch (kind) {
      case Origin::Kind::fixed:
        values[i] = const_cast<std::byte*>(fixed_.data() + which);
        break;
      case Origin::Kind::input:
        locations[i] = context.has_input(which) ? location_of(context.input(which)) : Location{};
        break;
      case Origin::Kind::output:
        locations[i] = context.has_output(which) ? location_of(context.output(which)) : Location{};
        break;
      case Origin::Kind::scratch:
        locations[i] = {context.scratch_memory(), context.scratch_offset() + which};
        break;
      case Origin::Kind::offset:
        values[i] = &locations[i - 1].offset;
        break;
      case Origin::Kind::fault:
        locations[i].memory = device_->fault_memory(context);
    }
  }
  function_->enqueue(context, grid_, parameters_, values.data());
}

}  // namespace tenon::gpu
