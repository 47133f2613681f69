// The formats that backends define for themselves. Like plugins, they last as long as the process.
#pragma once

#include <tenon/ext/format.h>

#include <span>
#include <string>

namespace tenon::core {

/// Any thread.
class OwnFormat {
 public:
  /// Gives the definition the next free number.
  static const OwnFormat& add(std::string name, const tenon_format_definition& abi);
  /// Null for a built-in format, and for a number that is no format.
  static const OwnFormat* find(tenon_format format);

  tenon_format number() const { return number_; }
  const std::string& name() const { return name_; }
  /// Whether the backend converts in its own memory, and not only on the host.
  bool has_kernel() const { return abi_.convert != nullptr; }

  size_t byte_size(tenon_dtype dtype, std::span<const int64_t> dims) const;
  /// In host memory, between this format and the plain one, in either direction.
  void convert(const tenon_tensor& source, const tenon_tensor& target) const;
  /// The creator of the steps that do so in a run.
  tenon_creator converter() const;

 private:
  OwnFormat(tenon_format number, std::string name, const tenon_format_definition& abi);

  tenon_status call(const tenon_tensor& source, const tenon_tensor& target,
                    tenon_error* error) const;

  tenon_format number_;
  std::string name_;
  tenon_format_definition abi_;  // without its name
};

inline bool is_own_format(tenon_format format) {
  return OwnFormat::find(format) != nullptr;
}

}  // namespace tenon::core
