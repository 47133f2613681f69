// The C API's errors, names and options.
#include <pthread.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "host/api/boundary.hpp"

namespace tenon::api {
namespace {

/// A thread's latest message is freed through this key. A thread_local string would abort if there
/// were no memory to register its destructor, and would be gone before the handlers of exit ran.
pthread_key_t message_key;
bool has_message_key = false;
pthread_once_t message_key_once = PTHREAD_ONCE_INIT;
thread_local const char* last_error = "";

void free_message(void* message) {
  last_error = "";
  std::free(message);
}

tenon_status remember(tenon_status status, const char* message) noexcept {
  pthread_once(&message_key_once,
               [] { has_message_key = pthread_key_create(&message_key, free_message) == 0; });
  void* older = has_message_key ? pthread_getspecific(message_key) : nullptr;
  char* copy = has_message_key ? strdup(message) : nullptr;
  const bool is_kept = copy != nullptr && pthread_setspecific(message_key, copy) == 0;
  std::free(is_kept ? older : copy);
  last_error = is_kept ? copy : "out of memory";
  return status;
}

}  // namespace

tenon_status record_failure() noexcept {
  try {
    throw;
  } catch (const core::Error& error) {
    return remember(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return remember(TENON_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return remember(TENON_ERROR_INTERNAL, error.what());
  } catch (...) {
    return remember(TENON_ERROR_INTERNAL, "an unknown exception was thrown");
  }
}

}  // namespace tenon::api

using tenon::api::guard;
using tenon::api::required;

const char* tenon_version() {
  return TENON_VERSION;
}

const char* tenon_last_error() {
  return tenon::api::last_error;
}

const char* tenon_status_name(tenon_status status) {
  constexpr std::array names = {
      "ok",           "invalid argument", "file error",     "invalid model",
      "unsupported",  "no backend",       "invalid input",  "out of memory",
      "plugin error", "cancelled",        "internal error", "past a limit"};
  return status >= 0 && status < std::ssize(names) ? names[static_cast<size_t>(status)] : "unknown";
}

const char* tenon_dtype_name(tenon_dtype dtype) {
  return tenon::sdk::dtype_name(dtype).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

size_t tenon_dtype_bits(tenon_dtype dtype) {
  return tenon::sdk::dtype_info(dtype).bits;
}

tenon_status tenon_options_create(tenon_options** options) {
  return guard([&] {
    required(options, "options") = nullptr;
    *options = new tenon_options;
  });
}

void tenon_options_destroy(tenon_options* options) {
  delete options;
}

tenon_status tenon_options_set(tenon_options* options, const char* key, const char* value) {
  return guard([&] {
    required(options, "options").options.set(&required(key, "key"), &required(value, "value"));
  });
}

tenon_status tenon_options_add_plugin(tenon_options* options, tenon_plugin_entry_point entry) {
  return guard([&] {
    required(options, "options").options.plugins.entries.push_back(&required(entry, "entry"));
  });
}

tenon_status tenon_options_set_log(tenon_options* options, tenon_log_callback callback,
                                   void* user_data) {
  return guard([&] {
    required(options, "options").options.log = [=](tenon_log_level level, const std::string& text) {
      tenon::api::call_back(callback, user_data, level, text.c_str());
    };
  });
}

tenon_status tenon_options_set_progress(tenon_options* options, tenon_progress_callback callback,
                                        void* user_data) {
  return guard([&] {
    required(options, "options").options.progress = [=](size_t done, size_t total) {
      tenon::api::call_back(callback, user_data, done, total);
    };
  });
}
