// The text of a program, put together from definitions, embedded .cl files and generated code.
#pragma once

#include <tenon/plugin.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::opencl {

/// Starts with the SDK's preamble and frame/prelude.cl; the parts follow in the order of the calls.
/// Every distinct text is compiled, so a shape belongs in a launch's arguments and not here. Some
/// drivers compile every kernel of a program, so one kernel to a program is best.
class Source {
 public:
  Source();

  Source& define(std::string_view name, std::string_view value);
  Source& define(std::string_view name, int64_t value);
  /// Defines `name` for the prelude's macros: VALUE(name), LOAD(name, ...) and the rest.
  Source& dtype(std::string_view name, tenon_dtype dtype);
  /// A .cl file, by its path under plugins/opencl.
  Source& file(std::string_view path);
  Source& append(std::string_view code);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Written by embed.cmake. Empty if there is no such file.
std::string_view embedded_file(std::string_view path);

/// The prelude's name for a dtype: f32, i64 and so on.
std::string_view dtype_tag(tenon_dtype dtype);

}  // namespace tenon::opencl
