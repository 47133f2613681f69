// Reads the backend's options, and makes buffers and programs by them.
#include "opencl/frame/device.hpp"

#include <algorithm>

#include "opencl/frame/context.hpp"

namespace tenon::opencl {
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

Buffer Device::upload(std::span<const std::byte> bytes) const {
  if (bytes.empty()) return context_->make_buffer(CL_MEM_READ_ONLY, alignment());
  return context_->make_buffer(CL_MEM_READ_ONLY, bytes.size(), bytes.data());
}

cl_program Device::program(const sdk::Environment& environment, const char* name,
                           const std::string& source) const {
  return context_->programs().get(environment, name, source, build_options_);
}

double Device::cost(double flops, double bytes) const {
  // OpenCL tells neither lanes nor bandwidth, so these are typical of each kind of device.
  constexpr double launch_nanoseconds = 5000;
  const auto units = static_cast<double>(hardware_->compute_units);
  const double gigahertz = std::max(static_cast<double>(hardware_->megahertz) / 1000, 0.5);
  const double flops_per_nanosecond = units * gigahertz * (hardware_->is_gpu ? 128 : 8);
  const double bytes_per_nanosecond = hardware_->shares_host_memory ? 16 : 12 * units;
  return launch_nanoseconds + std::max(flops / flops_per_nanosecond, bytes / bytes_per_nanosecond);
}

}  // namespace tenon::opencl
