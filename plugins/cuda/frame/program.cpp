// Calls NVRTC, and moves its binaries to the driver and to and from the host's store.
#include "cuda/frame/program.hpp"

#define XXH_INLINE_ALL
#include <nvrtc.h>
#include <xxhash.h>
#include <tenon/sdk/expression_source.hpp>
#include <tenon/sdk/store.hpp>

#include <algorithm>
#include <array>

#include "cuda/frame/context.hpp"
#include "cuda/frame/device.hpp"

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
  static const Nvrtc api;
  return api;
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

/// -minimal leaves textures and the like out of the built-in header, which is parsed every time.
/// -no-cache keeps NVRTC from writing a cache of its own into the user's home.
constexpr std::array fixed_options = {"-std=c++17", "-default-device", "-minimal", "-no-cache",
                                      "-w"};

/// What comes before every source.
const std::string& preamble() {
  static const std::string text =
      sdk::text(sdk::source_preamble(sdk::Dialect::cuda), embedded_file("frame/dialect.cu"));
  return text;
}

}  // namespace

std::string Program::key_of(const char* name, const std::string& source) {
  std::string whole = sdk::text(name, "\n", preamble(), source);
  for (const char* option : fixed_options) whole += option;
  const XXH128_hash_t hash = XXH3_128bits(whole.data(), whole.size());
  return sdk::text("program ", hash.high64, ".", hash.low64);
}

Program::Program(const Context& context, std::string key, std::string name, std::string source)
    : context_(&context),
      key_(std::move(key)),
      name_(std::move(name)),
      source_(std::move(source)) {}

void Program::build(const sdk::Environment& environment) {
  const sdk::Store store(environment);
  const std::lock_guard lock(mutex_);
  const std::span<const std::byte> stored = store.find(key_);
  if (!is_built()) {
    binary_.assign(stored.begin(), stored.end());
    if (stored.empty() || load(binary_) != CUDA_SUCCESS) {
      binary_ = compile();
      check(load(binary_), "load a compiled kernel");
    }
    source_ = std::string();
  }
  if (!std::ranges::equal(stored, binary_)) store.put(key_, binary_);
}

std::vector<std::byte> Program::compile() const {
  // The suffix allows the instructions that only Hopper has, such as wgmma.
  const int capability = context_->hardware().capability;
  const std::string target = sdk::text("-arch=sm_", capability, capability == 90 ? "a" : "");
  std::vector<const char*> options(fixed_options.begin(), fixed_options.end());
  options.push_back(target.c_str());

  nvrtcProgram program = nullptr;
  check_compiler(nvrtc().nvrtcCreateProgram(&program, (preamble() + source_).c_str(), name_.c_str(),
                                            0, nullptr, nullptr));
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram> owner(program);
  if (nvrtc().nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data()) !=
      NVRTC_SUCCESS) {
    sdk::fail(TENON_ERROR_PLUGIN, "the kernel ", name_, " failed to build: ", log_of(program));
  }
  size_t size = 0;
  check_compiler(nvrtc().nvrtcGetCUBINSize(program, &size));
  std::vector<std::byte> binary(size);
  check_compiler(nvrtc().nvrtcGetCUBIN(program, reinterpret_cast<char*>(binary.data())));
  return binary;
}

CUresult Program::load(std::span<const std::byte> binary) {
  const Current current(*context_);
  CUmodule module = nullptr;
  if (const CUresult status = driver().cuModuleLoadData(&module, binary.data())) return status;
  CUfunction function = nullptr;
  check(driver().cuModuleGetFunction(&function, module, name_.c_str()), "find a compiled kernel");
  // A launch may ask for all the shared memory that the kernel does not declare.
  int declared = 0;
  check(driver().cuFuncGetAttribute(&declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function),
        "query a kernel");
  check(driver().cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(context_->hardware().shared_bytes) - declared),
        "allow a kernel its shared memory");
  function_ = function;
  return CUDA_SUCCESS;
}

}  // namespace tenon::cuda
