// Built programs, found by a fingerprint of their source and options.
#pragma once

#include <tenon/sdk/environment.hpp>

#include <map>
#include <mutex>
#include <vector>

#include "opencl/api.hpp"

namespace tenon::opencl {

/// One device's programs, for the life of the process. Any thread.
class ProgramCache {
 public:
  ProgramCache(cl_context context, cl_device_id device) : context_(context), device_(device) {}

  /// Looks in memory, then in the model's store, and only then compiles. The store is left with the
  /// binary in every case. `name` is for the log.
  cl_program get(const sdk::Environment& environment, const char* name, const std::string& source,
                 const std::string& options);

 private:
  struct Entry {
    std::mutex mutex;
    ProgramHandle program;
    std::vector<std::byte> binary;
  };

  Entry& entry_for(const std::string& key);
  /// Null if the driver rejects the binary.
  ProgramHandle load(std::span<const std::byte> binary, const std::string& options) const;
  ProgramHandle compile(const sdk::Environment& environment, const char* name,
                        const std::string& source, const std::string& options) const;

  cl_context context_;
  cl_device_id device_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace tenon::opencl
