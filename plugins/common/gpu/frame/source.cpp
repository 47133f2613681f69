// Joins the parts of a program.
#include "common/gpu/frame/source.hpp"

#include <tenon/sdk/error.hpp>

namespace tenon::gpu {

Source::Source() {
  file("frame/prelude.cl");
}

Source& Source::define(std::string_view name, std::string_view value) {
  return append(sdk::text("#define ", name, " ", value, "\n"));
}

Source& Source::define(std::string_view name, int64_t value) {
  return define(name, sdk::text(value));
}

Source& Source::dtype(std::string_view name, tenon_dtype dtype) {
  return define(name, dtype_tag(dtype));
}

Source& Source::file(std::string_view path, std::string_view (*find)(std::string_view)) {
  const std::string_view code = find(path);
  if (code.empty()) sdk::fail(TENON_ERROR_INTERNAL, path, " is not among the embedded files");
  return append(sdk::text("#line 1 \"", path, "\"\n", code));
}

Source& Source::append(std::string_view code) {
  text_ += code;
  return *this;
}

Source wide_source() {
  Source source;
  source.may_be_wide_ = true;
  return source;
}

std::string_view dtype_tag(tenon_dtype dtype) {
  // clang-format off
  switch (dtype) {
    case TENON_FLOAT32: return "f32";
    case TENON_FLOAT16: return "f16";
    case TENON_BFLOAT16: return "bf16";
    case TENON_FLOAT64: return "f64";
    case TENON_INT8: return "i8";
    case TENON_INT16: return "i16";
    case TENON_INT32: return "i32";
    case TENON_INT64: return "i64";
    case TENON_BOOL:
    case TENON_UINT8: return "u8";
    case TENON_UINT16: return "u16";
    case TENON_UINT32: return "u32";
    case TENON_UINT64: return "u64";
    default: sdk::fail(TENON_ERROR_UNSUPPORTED, "dtype ", dtype, " is unknown");
  }
  // clang-format on
}

}  // namespace tenon::gpu
