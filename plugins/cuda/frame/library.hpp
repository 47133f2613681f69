// NVIDIA's shared libraries, which are opened only when they are first needed.
//
//   struct Cudnn {
//     const Library& library = cudnn_library();
//     TENON_IMPORT(cudnnCreate);
//   };
//   // This throws if the library or a function is missing.
//   const Cudnn& api = sdk::made_once([] { return Cudnn(); });
//   api.cudnnCreate(&handle);
#pragma once

#include <mutex>
#include <string>

namespace tenon::cuda {

/// Never closed. Any thread.
class Library {
 public:
  explicit Library(std::string file) : file_(std::move(file)) {}

  const std::string& file() const { return file_; }
  /// Whether the loader can find it. Loads nothing.
  bool is_installed() const;
  /// Opens the library if need be. Throws, with the loader's reason, if there is no such symbol.
  void* symbol(const char* name) const;

 private:
  std::string file_;
  mutable std::once_flag once_;
  mutable void* handle_ = nullptr;
  mutable std::string failure_;
};

const Library& driver_library();
const Library& nvrtc_library();
const Library& cublaslt_library();
const Library& cudnn_library();

}  // namespace tenon::cuda

// NVIDIA's headers rename functions by macros, as cuMemAlloc to cuMemAlloc_v2, so a name is
// expanded before it is quoted.
#define TENON_QUOTE(name) #name
/// Declares a member that points to the function of that name in `library`.
#define TENON_IMPORT(function)     \
  decltype(&::function) function = \
      reinterpret_cast<decltype(&::function)>(library.symbol(TENON_QUOTE(function)))
