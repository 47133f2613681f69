// The edge of the C API, where exceptions become statuses, and the handles that cross it.
#pragma once

#include <tenon/tenon.h>

#include "core/error.hpp"
#include "core/runtime/prepare/model.hpp"
#include "core/system/float_mode.hpp"
#include "core/system/fork.hpp"

namespace tenon::api {

/// To be called in a catch block: keeps the exception's message for tenon_last_error.
tenon_status record_failure() noexcept;

template <class Body>
tenon_status guard(Body&& body) noexcept {
  const core::InLibrary inside;
  try {
    body();
    return TENON_OK;
  } catch (...) {
    return record_failure();
  }
}

/// For the handles that call plugins as they end.
template <class Handle>
void destroy(Handle* handle) {
  const core::InLibrary inside;
  delete handle;
}

/// Calls a function of the application's, unless it is null.
template <class... Parameters, class... Arguments>
void call_back(void (*callback)(Parameters...), Arguments... arguments) {
  const core::InApplication outside;
  if (callback != nullptr) callback(arguments...);
}

/// What a pointer argument points to; throws if it is null.
template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) core::fail(TENON_ERROR_INVALID_ARGUMENT, "`{}` is a null pointer", name);
  return *pointer;
}

/// A copy of the application's tensor at our revision. Throws unless its dimensions can be read.
tenon_tensor required_tensor(const tenon_tensor* tensor);

/// A tensor that the application destroys.
struct OwnedTensor : tenon_tensor {
  std::shared_ptr<const void> owner;
};

/// Owns what the C structs that the library returns point to.
class Keeper {
 public:
  const char* text(std::string text) { return keep(std::move(text)).c_str(); }

  template <class T>
  const T* list(std::vector<T> items) {
    return keep(std::move(items)).data();
  }

  template <class T>
  const T& keep(T object) {
    const auto kept = std::make_shared<const T>(std::move(object));
    objects_.push_back(kept);
    return *kept;
  }

 private:
  std::vector<std::shared_ptr<const void>> objects_;
};

struct DescribedSteps {
  Keeper keeper;
  std::vector<const tenon_step*> steps;
};

}  // namespace tenon::api

struct tenon_options {
  tenon::core::Options options;
};

struct tenon_model {
  std::shared_ptr<const tenon::core::Model> model;
  std::vector<tenon_port> inputs;
  std::vector<tenon_port> outputs;
  std::vector<tenon_port> states;
  std::vector<tenon_property> metadata;
  tenon::api::Keeper keeper;

  /// The steps are described when they are first asked for.
  mutable tenon::core::Mutex mutex;
  mutable std::unique_ptr<const tenon::api::DescribedSteps> steps;
};
