// Reads the backend's options, and makes buffers and programs by them.
#include "opencl/device.hpp"

#include <tenon/sdk/expression_source.hpp>

#include "opencl/context.hpp"
#include "opencl/function.hpp"
#include "opencl/queue.hpp"

namespace tenon::opencl {

/// See EmbedFiles.cmake.
std::string_view embedded_file(std::string_view path);

namespace {

bool maps_memory(std::string_view transfers, const Hardware& hardware) {
  if (transfers.empty()) return hardware.shares_host_memory;
  if (transfers != "mapped" && transfers != "staged") {
    sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "opencl.transfers is \"", transfers,
              "\", but must be mapped or staged");
  }
  return transfers == "mapped";
}

}  // namespace

Device::Device(const sdk::Environment& environment)
    : hardware_(&choose_hardware(environment.option("device"))),
      context_(&Context::of(*hardware_)),
      maps_memory_(maps_memory(environment.option("transfers"), *hardware_)),
      build_options_("-cl-std=CL1.2 -w") {
  // Quantisation rounds a quotient, which must therefore be the one that a CPU gets.
  if (hardware_->rounds_division_correctly) {
    build_options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  const std::string_view extra = environment.option("build_options");
  if (!extra.empty()) build_options_ += sdk::text(" ", extra);
}

void* Device::allocate(size_t size) const {
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (maps_memory_ ? CL_MEM_ALLOC_HOST_PTR : 0);
  return context_->make_buffer(flags, size).release();
}

void Device::release(void* memory) noexcept {
  clReleaseMemObject(static_cast<cl_mem>(memory));
}

gpu::Memory Device::upload(std::span<const std::byte> bytes) const {
  if (bytes.empty()) return context_->make_buffer(CL_MEM_READ_ONLY, alignment());
  return context_->make_buffer(CL_MEM_READ_ONLY, bytes.size(), bytes.data());
}

/// Every device with images has both formats.
gpu::Memory Device::upload_image(tenon_dtype dtype, gpu::Extent size, const void* pixels) const {
  const cl_image_format format{
      CL_RGBA, static_cast<cl_channel_type>(dtype == TENON_FLOAT32 ? CL_FLOAT : CL_HALF_FLOAT)};
  cl_image_desc description{};
  description.image_type = CL_MEM_OBJECT_IMAGE2D;
  description.image_width = static_cast<size_t>(size.x);
  description.image_height = static_cast<size_t>(size.y);
  return Buffer(create("make an image", clCreateImage, context_->handle(),
                       CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &description,
                       const_cast<void*>(pixels)));
}

std::unique_ptr<gpu::Function> Device::compile(const sdk::Environment& environment,
                                               const char* name, const std::string& source) const {
  const std::string whole =
      sdk::text(sdk::source_preamble(sdk::Dialect::opencl), embedded_file("dialect.cl"), source);
  cl_program program = context_->programs().get(environment, name, whole, build_options_);
  return std::make_unique<Function>(program, name, hardware_->id);
}

void* Device::fault_memory(const sdk::RunContext& context) const {
  return context.queue<Queue>().fault_buffer();
}

}  // namespace tenon::opencl
