// Decodes ONNX tensors, wherever their elements are kept.
#pragma once

#include <filesystem>
#include <string>

#include "core/graph/tensor.hpp"
#include "core/import/onnx/messages.hpp"
#include "core/system/mapped_file.hpp"

namespace tenon::core::onnx {

/// Throws, with the type's name, if Tenon has no such dtype.
DType to_dtype(int64_t element_type);

class TensorReader {
 public:
  /// Copies every tensor, and refuses external data.
  TensorReader() = default;
  /// Leaves large tensors in `file`, and looks for external data beside `path`.
  TensorReader(std::shared_ptr<const MappedFile> file, const std::string& path);

  TensorPtr read(const TensorProto& tensor);

 private:
  struct Stored;

  static Stored parse(std::string_view message);
  TensorPtr read_dense(std::string_view message);
  TensorPtr read_sparse(std::string_view message);
  TensorPtr read_external(const Stored& stored, DType dtype);
  const std::shared_ptr<const MappedFile>& external_file(std::string_view location);

  std::shared_ptr<const MappedFile> file_;
  std::filesystem::path path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> external_files_;
};

}  // namespace tenon::core::onnx
