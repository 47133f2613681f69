// Formats messages out of line, which keeps the code around each check small.
#include "core/error.hpp"

namespace tenon::core {

void throw_error(tenon_status status, fmt::string_view format, fmt::format_args arguments) {
  throw Error(status, fmt::vformat(format, arguments));
}

}  // namespace tenon::core
