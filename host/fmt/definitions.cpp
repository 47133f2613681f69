// Compiles, once, the functions of fmt that Tenon calls, so that libfmt is not needed at run time
// and no other file pays for the header-only form.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace {

template <class Result, class... Leading>
using Formatter = Result (*)(Leading..., fmt::string_view, fmt::format_args);

// An inline function is emitted where its address is taken.
[[gnu::used]] const Formatter<std::string> to_text = fmt::vformat;
[[gnu::used]] const Formatter<void> to_standard_output = fmt::vprint;
[[gnu::used]] const Formatter<void, std::FILE*> to_file = fmt::vprint;

}  // namespace
