// Hands a file or a buffer to the reader of its format.
#include "core/import/import.hpp"

#include "core/error.hpp"
#include "core/import/foreign_files.hpp"
#include "core/import/onnx/model_reader.hpp"
#include "core/import/tenon/header.hpp"
#include "core/import/tenon/reader.hpp"
#include "core/import/tflite/model_reader.hpp"
#include "core/limits/budget.hpp"
#include "core/system/mapped_file.hpp"

namespace tenon::core {
namespace {

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// `file` holds the bytes, and was opened by `path`; or it is null.
ImportedModel import_model(std::span<const std::byte> bytes,
                           const std::shared_ptr<const MappedFile>& file, const std::string& path,
                           const ImportOptions& options, Workspace& workspace) {
  Budget::note_file(bytes.size());
  if (tflite::is_tflite_file(bytes)) return tflite::read_model(bytes, file, options, workspace);
  if (!options.signature.empty()) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "a signature is given, but only TFLite files have any");
  }
  if (is_tenon_file(bytes)) return read_tenon_file(bytes, file, options, workspace);
  refuse_foreign_file(as_text(bytes));
  onnx::TensorReader tensors = file ? onnx::TensorReader(file, path) : onnx::TensorReader();
  return onnx::read_model(onnx::parse_model(as_text(bytes)), tensors, options, workspace);
}

}  // namespace

ImportedModel import_file(const std::string& path, const ImportOptions& options,
                          Workspace& workspace) {
  try {
    const auto file = std::make_shared<const MappedFile>(path);
    return import_model(std::as_bytes(std::span(file->bytes())), file, path, options, workspace);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", path, error.what());
  }
}

ImportedModel import_bytes(std::span<const std::byte> bytes, const ImportOptions& options,
                           Workspace& workspace) {
  try {
    return import_model(bytes, nullptr, "", options, workspace);
  } catch (const Error& error) {
    fail(error.status(), "the model: {}", error.what());
  }
}

TensorPtr parse_onnx_tensor(std::span<const std::byte> bytes) {
  return onnx::TensorReader().read({.message = as_text(bytes)});
}

}  // namespace tenon::core
