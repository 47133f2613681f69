// The C API's conversion to .tenon files.
#include "core/runtime/prepare/convert.hpp"

#include "host/api/boundary.hpp"

tenon_status tenon_convert(const char* source, const char* target, const tenon_options* options,
                           uint32_t flags) {
  using namespace tenon;
  return api::guard([&] {
    if ((flags & ~uint32_t{TENON_CONVERT_PREPARE}) != 0) {
      core::fail(TENON_ERROR_INVALID_ARGUMENT, "`flags` is {}, which has an unknown bit", flags);
    }
    core::convert(&api::required(source, "source"), &api::required(target, "target"),
                  options != nullptr ? options->options : core::Options(),
                  (flags & TENON_CONVERT_PREPARE) != 0);
  });
}
