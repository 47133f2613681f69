// Moves a kernel's binary from the compiler to the driver, and to and from the host's store.
#include "cuda/frame/program.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>
#include <tenon/sdk/expression_source.hpp>
#include <tenon/sdk/once.hpp>
#include <tenon/sdk/store.hpp>

#include <algorithm>

#include "cuda/frame/compiler.hpp"
#include "cuda/frame/context.hpp"
#include "cuda/frame/device.hpp"
#include "cuda/frame/exit_delay.hpp"

namespace tenon::cuda {
namespace {

/// What comes before every source.
const std::string& preamble() {
  return sdk::made_once([] {
    return sdk::text(sdk::source_preamble(sdk::Dialect::cuda), embedded_file("frame/dialect.cu"));
  });
}

}  // namespace

std::string Program::key_of(const char* name, const std::string& source) {
  std::string whole = sdk::text(name, "\n", preamble(), source);
  for (const char* option : compiler_options) whole += option;
  const XXH128_hash_t hash = XXH3_128bits(whole.data(), whole.size());
  return sdk::text("program ", hash.high64, ".", hash.low64);
}

Program::Program(const Context& context, std::string key, std::string name, std::string source)
    : context_(&context),
      key_(std::move(key)),
      name_(std::move(name)),
      source_(std::move(source)) {}

int Program::capability() const {
  return context_->hardware().capability;
}

void Program::build(const sdk::Environment& environment) {
  const sdk::Store store(environment);
  const std::lock_guard lock(mutex_);
  const std::span<const std::byte> stored = store.find(key_);
  if (!is_built()) {
    const ExitDelay delay;
    binary_.assign(stored.begin(), stored.end());
    if (stored.empty() || load(binary_) != CUDA_SUCCESS) {
      binary_ = compile_kernel(name_, preamble() + source_, capability());
      check(load(binary_), "load a compiled kernel");
    }
    source_ = std::string();
  }
  if (!std::ranges::equal(stored, binary_)) store.put(key_, binary_);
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
