// Opens the driver, and words its errors.
#include "cuda/frame/driver.hpp"

#include <tenon/sdk/error.hpp>
#include <tenon/sdk/once.hpp>

namespace tenon::cuda {
namespace {

/// Every driver has this function, so it is asked before the rest are looked for.
int version_number() {
  if (!driver_library().is_installed()) {
    sdk::fail(TENON_ERROR_NO_BACKEND, driver_library().file(),
              " was not found: no NVIDIA driver is installed");
  }
  const Library& library = driver_library();
  TENON_IMPORT(cuDriverGetVersion);
  int version = 0;
  cuDriverGetVersion(&version);
  return version;
}

Driver open_driver() {
  constexpr int needed = CUDA_VERSION / 1000;
  if (version_number() / 1000 < needed) {
    sdk::fail(TENON_ERROR_NO_BACKEND, "the NVIDIA driver runs CUDA ", driver_version(),
              " at most, and this plugin needs one for CUDA ", needed, ".0");
  }
  return {};
}

}  // namespace

const Driver& driver() {
  return sdk::made_once([] { return open_driver(); });
}

std::string driver_version() {
  const int version = version_number();
  return sdk::text(version / 1000, ".", version % 1000 / 10);
}

void fail_call(CUresult status, const char* action) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver().cuGetErrorName(status, &name);
  driver().cuGetErrorString(status, &meaning);
  sdk::fail(status == CUDA_ERROR_OUT_OF_MEMORY ? TENON_ERROR_OUT_OF_MEMORY : TENON_ERROR_PLUGIN,
            "cannot ", action, ": ", meaning != nullptr ? meaning : "an unknown error", " (",
            name != nullptr ? name : sdk::text(static_cast<int>(status)), ")");
}

}  // namespace tenon::cuda
