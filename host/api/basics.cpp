// The C API's errors, names and options.
#include <array>

#include "host/api/boundary.hpp"

namespace tenon::api {
namespace {

thread_local std::string last_error;
thread_local bool is_message_lost = false;

tenon_status remember(tenon_status status, const char* message) noexcept {
  try {
    last_error = message;
    is_message_lost = false;
  } catch (const std::bad_alloc&) {
    is_message_lost = true;
  }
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
  return tenon::api::is_message_lost ? "out of memory" : tenon::api::last_error.c_str();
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
    tenon_options*& result = required(options, "options");
    result = new tenon_options;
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
      if (callback != nullptr) callback(user_data, level, text.c_str());
    };
  });
}

tenon_status tenon_options_set_progress(tenon_options* options, tenon_progress_callback callback,
                                        void* user_data) {
  return guard([&] {
    required(options, "options").options.progress = [=](size_t done, size_t total) {
      if (callback != nullptr) callback(user_data, done, total);
    };
  });
}
