// NVRTC, which turns CUDA source into a binary for a compute capability, such as 90. Any thread.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace tenon::cuda {

/// -minimal leaves textures and the like out of the built-in header, which is parsed every time.
/// -no-cache keeps NVRTC from writing a cache of its own into the user's home.
inline constexpr std::array compiler_options = {"-std=c++17", "-default-device", "-minimal",
                                                "-no-cache", "-w"};

/// Opens NVRTC, unless that is done. An ExitDelay protects it only from then on.
void start_compiler(int capability);

/// Throws, and quotes the compiler's log, if the kernel `name` does not build.
std::vector<std::byte> compile_kernel(const std::string& name, const std::string& source,
                                      int capability);

}  // namespace tenon::cuda
