// The text of a program, put together from definitions, embedded .cl files and generated code.
#pragma once

#include <tenon/plugin.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::gpu {

/// The text of a file under plugins/common/gpu; empty if there is none. See EmbedFiles.cmake.
std::string_view embedded_file(std::string_view path);

/// Starts with frame/prelude.cl; the parts follow in the order of the calls.
/// Every distinct text is compiled, so a shape belongs in a launch's arguments and not here. Some
/// drivers compile every kernel of a program, so one kernel to a program is best.
class Source {
 public:
  Source();

  Source& define(std::string_view name, std::string_view value);
  Source& define(std::string_view name, int64_t value);
  /// Defines `name` for the prelude's macros: VALUE(name), LOAD(name, ...) and the rest.
  Source& dtype(std::string_view name, tenon_dtype dtype);
  /// A plugin names a file of its own together with its own embedded_file.
  Source& file(std::string_view path, std::string_view (*find)(std::string_view) = embedded_file);
  Source& append(std::string_view code);

  const std::string& text() const { return text_; }
  bool may_be_wide() const { return may_be_wide_; }

 private:
  friend Source wide_source();

  std::string text_;
  bool may_be_wide_ = false;
};

/// For a kernel that counts elements in the prelude's Index, and so takes tensors of any size.
Source wide_source();

/// The prelude's name for a dtype: f32, i64 and so on.
std::string_view dtype_tag(tenon_dtype dtype);

}  // namespace tenon::gpu
