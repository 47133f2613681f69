// Calls NVRTC, and words its errors.
#include "cuda/frame/compiler.hpp"

#include <nvrtc.h>
#include <tenon/sdk/error.hpp>
#include <tenon/sdk/once.hpp>

#include <memory>
#include <type_traits>

#include "cuda/frame/exit_delay.hpp"
#include "cuda/frame/library.hpp"

namespace tenon::cuda {
namespace {

struct Nvrtc {
  const Library& library = nvrtc_library();

  TENON_IMPORT(nvrtcCreateProgram);
  TENON_IMPORT(nvrtcDestroyProgram);
  TENON_IMPORT(nvrtcCompileProgram);
  TENON_IMPORT(nvrtcGetErrorString);
  TENON_IMPORT(nvrtcGetProgramLogSize);
  TENON_IMPORT(nvrtcGetProgramLog);
  TENON_IMPORT(nvrtcGetCUBINSize);
  TENON_IMPORT(nvrtcGetCUBIN);
};

const Nvrtc& nvrtc() {
  return sdk::made_once([] { return Nvrtc(); });
}

void check_compiler(nvrtcResult status) {
  if (status == NVRTC_SUCCESS) return;
  sdk::fail(TENON_ERROR_PLUGIN, "NVRTC failed: ", nvrtc().nvrtcGetErrorString(status));
}

struct DestroyProgram {
  void operator()(nvrtcProgram program) const { nvrtc().nvrtcDestroyProgram(&program); }
};

std::string log_of(nvrtcProgram program) {
  size_t size = 0;
  check_compiler(nvrtc().nvrtcGetProgramLogSize(program, &size));
  std::string log(size, '\0');
  check_compiler(nvrtc().nvrtcGetProgramLog(program, log.data()));
  return log;
}

std::vector<std::byte> run_compiler(const char* name, const char* source, int capability) {
  // The suffix allows the instructions that only Hopper has, such as wgmma.
  const std::string target = sdk::text("-arch=sm_", capability, capability == 90 ? "a" : "");
  std::vector<const char*> options(compiler_options.begin(), compiler_options.end());
  options.push_back(target.c_str());

  nvrtcProgram program = nullptr;
  check_compiler(nvrtc().nvrtcCreateProgram(&program, source, name, 0, nullptr, nullptr));
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram> owner(program);
  if (nvrtc().nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) !=
      NVRTC_SUCCESS) {
    sdk::fail(TENON_ERROR_PLUGIN, "the kernel ", name, " failed to build: ", log_of(program));
  }
  size_t size = 0;
  check_compiler(nvrtc().nvrtcGetCUBINSize(program, &size));
  std::vector<std::byte> binary(size);
  check_compiler(nvrtc().nvrtcGetCUBIN(program, reinterpret_cast<char*>(binary.data())));
  return binary;
}

}  // namespace

/// NVRTC adds the last of its exit handlers while it compiles for the first time.
void start_compiler(int capability) {
  sdk::made_once([&] {
    run_compiler("nothing", "__global__ void nothing() {}", capability);
    ExitDelay::precede_handlers();
    return true;
  });
}

std::vector<std::byte> compile_kernel(const std::string& name, const std::string& source,
                                      int capability) {
  start_compiler(capability);
  return run_compiler(name.c_str(), source.c_str(), capability);
}

}  // namespace tenon::cuda
