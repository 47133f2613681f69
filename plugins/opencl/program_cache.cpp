// Compiles programs, and moves their binaries to and from the host's store.
#include "opencl/program_cache.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>
#include <tenon/sdk/store.hpp>

#include <algorithm>

namespace tenon::opencl {
namespace {

/// The host adds the device and its driver to the key.
std::string fingerprint(const std::string& source, const std::string& options) {
  const std::string whole = options + '\n' + source;
  const XXH128_hash_t hash = XXH3_128bits(whole.data(), whole.size());
  return sdk::text("program ", hash.high64, ".", hash.low64);
}

/// Empty if the driver gives none.
std::vector<std::byte> binary_of(cl_program program) {
  std::vector<std::byte> binary(query<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES));
  std::byte* target = binary.data();
  if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof target, &target, nullptr) !=
      CL_SUCCESS) {
    binary.clear();
  }
  return binary;
}

}  // namespace

cl_program ProgramCache::get(const sdk::Environment& environment, const char* name,
                             const std::string& source, const std::string& options) {
  const std::string key = fingerprint(source, options);
  const std::span<const std::byte> stored = sdk::Store(environment).find(key);
  Entry& entry = entry_for(key);
  const std::lock_guard lock(entry.mutex);
  if (!entry.program && !stored.empty()) {
    entry.program = load(stored, options);
    if (entry.program) entry.binary.assign(stored.begin(), stored.end());
    environment.log(TENON_LOG_DEBUG, sdk::text(entry.program ? "loaded" : "the driver rejected",
                                               " the stored kernel ", name));
  }
  if (!entry.program) {
    entry.program = compile(environment, name, source, options);
    entry.binary = binary_of(entry.program.get());
  }
  if (!std::equal(stored.begin(), stored.end(), entry.binary.begin(), entry.binary.end())) {
    sdk::Store(environment).put(key, entry.binary);
  }
  return entry.program.get();
}

ProgramCache::Entry& ProgramCache::entry_for(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return entries_[key];
}

ProgramHandle ProgramCache::load(std::span<const std::byte> binary,
                                 const std::string& options) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  ProgramHandle program(
      clCreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, nullptr));
  if (program &&
      clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    program.reset();
  }
  return program;
}

ProgramHandle ProgramCache::compile(const sdk::Environment& environment, const char* name,
                                    const std::string& source, const std::string& options) const {
  const char* text = source.c_str();
  ProgramHandle program(
      create("make a program", clCreateProgramWithSource, context_, 1, &text, nullptr));
  const cl_int status =
      clBuildProgram(program.get(), 1, &device_, options.c_str(), nullptr, nullptr);
  if (status == CL_INVALID_BUILD_OPTIONS) {
    sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "the compiler rejects the options \"", options, "\"");
  }
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const auto log =
        query<std::string>(clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG);
    // An error's message has room for only the start of the log.
    environment.log(TENON_LOG_INFO, sdk::text("the build log of the kernel ", name, ":\n", log));
    sdk::fail(TENON_ERROR_PLUGIN, "the kernel ", name, " failed to build: ", log);
  }
  check(status, "build a program");
  environment.log(TENON_LOG_DEBUG, sdk::text("compiled the kernel ", name));
  return program;
}

}  // namespace tenon::opencl
