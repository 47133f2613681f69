// Sets a kernel's fixed arguments and its grid, and binds its memory when it runs.
#include "opencl/frame/launch.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "opencl/frame/queue.hpp"

namespace tenon::opencl {
namespace {

/// Leaves room for a grid to be rounded up, and for a loop to step past its end.
constexpr int64_t most_elements = std::numeric_limits<cl_int>::max() - (1 << 20);

void require_countable(const sdk::Tensor& tensor) {
  int64_t reach = sdk::stored_count(tensor.dims(), tensor.format());
  if (!tensor.is_dense()) {
    const sdk::PerAxis strides = tensor.strides();
    int64_t span = 0;
    for (size_t axis = 0; axis < tensor.rank(); ++axis) {
      span += std::abs(strides[axis]) * (tensor.dims()[axis] - 1);
    }
    reach = std::max(reach, span);
  }
  narrow(reach);
}

}  // namespace

cl_int narrow(int64_t number) {
  if (number > most_elements || number < -most_elements) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "the size ", number,
              " is too large for OpenCL kernels, which count in 32 bits");
  }
  return static_cast<cl_int>(number);
}

Launch::Launch(const sdk::ResizeContext& context, const Source& source, const char* kernel)
    : device_(&context.device<Device>()) {
  for (size_t i = 0; i < context.input_count(); ++i) {
    if (context.has_input(i)) require_countable(context.input(i));
  }
  for (size_t i = 0; i < context.output_count(); ++i) {
    if (context.has_output(i)) require_countable(context.output(i));
  }
  cl_program program = device_->program(context, kernel, source.text());
  kernel_.reset(create("make a kernel", clCreateKernel, program, kernel));
  group_limit_ = static_cast<int64_t>(query<size_t>(
      clGetKernelWorkGroupInfo, kernel_.get(), device_->hardware().id, CL_KERNEL_WORK_GROUP_SIZE));
}

Launch& Launch::input(size_t index) {
  return add_slot(Slot::Kind::input, index);
}

Launch& Launch::output(size_t index) {
  return add_slot(Slot::Kind::output, index);
}

Launch& Launch::scratch(size_t offset) {
  return add_slot(Slot::Kind::scratch, offset);
}

Launch& Launch::fault() {
  return add_slot(Slot::Kind::fault, 0);
}

Launch& Launch::buffer(cl_mem memory) {
  return set_next(sizeof(cl_mem), &memory);
}

Launch& Launch::walk(const std::vector<WalkAxis>& axes) {
  std::vector<std::array<cl_int, 4>> entries;
  for (const WalkAxis& axis : axes) {
    entries.push_back({narrow(axis.span), narrow(axis.size), narrow(axis.stride)});
  }
  return (axes.empty() ? buffer(nullptr) : table(entries)).integer(std::ssize(axes));
}

Launch& Launch::integer(int64_t number) {
  return value(narrow(number));
}

Launch& Launch::integers(std::initializer_list<int64_t> numbers) {
  for (const int64_t number : numbers) integer(number);
  return *this;
}

Launch& Launch::integer4(int64_t x, int64_t y, int64_t z, int64_t w) {
  return value(std::array{narrow(x), narrow(y), narrow(z), narrow(w)});
}

Launch& Launch::over(Extent items) {
  // A single axis always gets the same size, since some drivers compile again for each.
  const bool is_line = items.y == 1 && items.z == 1;
  auto room = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min<int64_t>(group_limit_, 128)));
  const auto take = [&](int64_t count, size_t axis) {
    const auto wanted = is_line && axis == 0 ? room : std::bit_ceil<uint64_t>(count);
    const int64_t size =
        std::min({static_cast<int64_t>(wanted), room, device_->hardware().group_extents[axis]});
    room /= size;
    return size;
  };
  const Extent size{take(items.x, 0), take(items.y, 1), take(items.z, 2)};
  return in_groups({sdk::ceil_div(items.x, size.x), sdk::ceil_div(items.y, size.y),
                    sdk::ceil_div(items.z, size.z)},
                   size);
}

Launch& Launch::in_groups(Extent groups, Extent size) {
  const int64_t* limits = device_->hardware().group_extents;
  if (size.x * size.y * size.z > group_limit_ || size.x > limits[0] || size.y > limits[1] ||
      size.z > limits[2]) {
    sdk::fail(TENON_ERROR_UNSUPPORTED, "the device cannot run work-groups of ", size.x, " x ",
              size.y, " x ", size.z);
  }
  const auto unsign = [](int64_t number) { return static_cast<size_t>(number); };
  local_ = {unsign(size.x), unsign(size.y), unsign(size.z)};
  global_ = {unsign(groups.x * size.x), unsign(groups.y * size.y), unsign(groups.z * size.z)};
  return *this;
}

Launch& Launch::add_slot(Slot::Kind kind, size_t which) {
  slots_.push_back({kind, argument_count_, which});
  argument_count_ += kind == Slot::Kind::fault ? 1 : 2;
  return *this;
}

Launch& Launch::set_next(size_t size, const void* bytes) {
  set(argument_count_++, size, bytes);
  return *this;
}

void Launch::set(cl_uint argument, size_t size, const void* bytes) const {
  check(clSetKernelArg(kernel_.get(), argument, size, bytes), "set a kernel's argument");
}

void Launch::bind(const Slot& slot, const sdk::RunContext& context) const {
  void* memory = nullptr;
  cl_ulong offset = 0;
  const auto locate = [&](const sdk::Tensor& tensor) {
    if (tensor.count() == 0) return;
    memory = tensor.memory();
    offset = tensor.offset();
  };
  switch (slot.kind) {
    case Slot::Kind::input:
      if (context.has_input(slot.which)) locate(context.input(slot.which));
      break;
    case Slot::Kind::output:
      if (context.has_output(slot.which)) locate(context.output(slot.which));
      break;
    case Slot::Kind::scratch:
      memory = context.scratch_memory();
      offset = context.scratch_offset() + slot.which;
      break;
    case Slot::Kind::fault:
      memory = context.queue<Device::Queue>().fault_buffer();
      return set(slot.argument, sizeof memory, &memory);
  }
  set(slot.argument, sizeof memory, &memory);
  set(slot.argument + 1, sizeof offset, &offset);
}

void Launch::enqueue(const sdk::RunContext& context) const {
  if (global_[0] == 0 || global_[1] == 0 || global_[2] == 0) return;
  const std::lock_guard lock(*mutex_);
  for (const Slot& slot : slots_) bind(slot, context);
  context.queue<Device::Queue>().launch(kernel_.get(), global_.data(), local_.data());
}

}  // namespace tenon::opencl
