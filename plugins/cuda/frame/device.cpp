// Reads the backend's options, and allocates and checks memory.
#include "cuda/frame/device.hpp"

#include "cuda/dense/kernels.hpp"
#include "cuda/frame/function.hpp"
#include "cuda/frame/queue.hpp"

namespace tenon::cuda {
namespace {

bool is_set(const sdk::Environment& environment, const char* key, bool by_default) {
  const std::string_view value = environment.option(key);
  if (value.empty()) return by_default;
  if (value != "true" && value != "false") {
    sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "cuda.", key, " is \"", value,
              "\", but must be true or false");
  }
  return value == "true";
}

}  // namespace

Device::Device(const sdk::Environment& environment)
    : context_(&Context::of(choose_hardware(environment.option("device")))),
      allows_tf32_(is_set(environment, "tf32", false)),
      algorithm_(environment.option("algorithm")),
      wants_portable_(algorithm_ == "portable" || !environment.option("recipe").empty()),
      records_(is_set(environment, "graphs", true)),
      overlaps_launches_(is_set(environment, "overlap", true) && hardware().capability >= 90),
      builders_(environment) {}

/// It is a part of the store's keys, and a choice that was tuned with TF32 suits no other model.
std::string Device::description() const {
  return sdk::text(hardware().description, allows_tf32_ ? " with TF32" : "");
}

std::pair<int32_t, int32_t> Device::dlpack_device() const {
  constexpr int32_t dlpack_cuda = 2;
  return {dlpack_cuda, hardware().ordinal};
}

void* Device::allocate(size_t size) const {
  const Current current(*context_);
  CUdeviceptr address = 0;
  const CUresult status = driver().cuMemAlloc(&address, size);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    sdk::fail(TENON_ERROR_OUT_OF_MEMORY, "the device is out of memory: ", size,
              " bytes are needed in one piece on ", hardware().description);
  }
  check(status, "allocate device memory");
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The driver waits for the work that may use it.
void Device::release(void* memory) const noexcept {
  const Current current(*context_);
  driver().cuMemFree(device_address(memory));
}

/// A kernel's bad access would spoil the context for the whole process.
void Device::check_memory(void* memory, size_t offset, size_t size) const {
  const CUdeviceptr first = device_address(memory, offset);
  if (first % alignment() != 0) {
    sdk::fail(TENON_ERROR_INVALID_INPUT, "its data is not aligned to ", alignment(), " bytes");
  }
  const Current current(*context_);
  for (const CUdeviceptr address : {first, first + size - 1}) {
    int ordinal = -1;
    driver().cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    if (ordinal == hardware().ordinal) continue;
    sdk::fail(TENON_ERROR_INVALID_INPUT, "its ", size, " bytes are not all in the memory of GPU ",
              hardware().ordinal);
  }
}

std::unique_ptr<gpu::Function> Device::compile(const sdk::Environment& /*environment*/,
                                               const char* name, const std::string& source) const {
  Program& program = context_->program(name, source);
  builders_.request(program, name);
  return std::make_unique<Function>(*this, program);
}

gpu::Memory Device::upload(std::span<const std::byte> bytes) const {
  gpu::Memory memory(allocate(std::max(bytes.size(), alignment())),
                     [this](void* block) { release(block); });
  Queue queue(*this);
  queue.upload(bytes.data(), memory.get(), 0, bytes.size());
  queue.finish();
  return memory;
}

void* Device::fault_memory(const sdk::RunContext& context) const {
  return &context.queue<Queue>().fault();
}

bool Device::reserves_convolution(const sdk::Node& node) const {
  return !algorithm_.empty() && node.op() == "Conv" && dense_conv_refusal(node, *this).empty();
}

}  // namespace tenon::cuda
