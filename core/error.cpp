// Formats messages out of line, which keeps the code around each check small.
#include "core/error.hpp"

#include "core/plain_text.hpp"

namespace tenon::core {

void throw_error(tenon_status status, fmt::string_view format, fmt::format_args arguments) {
  std::string message = fmt::vformat(format, arguments);
  spell_out_controls(message);
  throw Error(status, message);
}

}  // namespace tenon::core
