// Hands a file or a buffer to the reader of its format.
#include "core/import/import.hpp"

#include "core/error.hpp"
#include "core/import/foreign_files.hpp"
#include "core/import/mapped_file.hpp"
#include "core/import/onnx/model_reader.hpp"
#include "core/store/file/header.hpp"
#include "core/store/file/reader.hpp"

namespace tenon::core {
namespace {

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

ImportedModel import_model(std::string_view bytes, onnx::TensorReader tensors,
                           const ImportOptions& options, Workspace& workspace) {
  refuse_foreign_file(bytes);
  return onnx::read_model(onnx::parse_model(bytes), tensors, options, workspace);
}

}  // namespace

ImportedModel import_file(const std::string& path, const ImportOptions& options,
                          Workspace& workspace) {
  try {
    const auto file = std::make_shared<const MappedFile>(path);
    const auto bytes = std::as_bytes(std::span(file->bytes()));
    if (is_tenon_file(bytes)) return read_tenon_file(bytes, file, options, workspace);
    return import_model(file->bytes(), onnx::TensorReader(file, path), options, workspace);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", path, error.what());
  }
}

ImportedModel import_bytes(std::span<const std::byte> bytes, const ImportOptions& options,
                           Workspace& workspace) {
  try {
    if (is_tenon_file(bytes)) return read_tenon_file(bytes, nullptr, options, workspace);
    return import_model(as_text(bytes), onnx::TensorReader(), options, workspace);
  } catch (const Error& error) {
    fail(error.status(), "the model: {}", error.what());
  }
}

TensorPtr parse_onnx_tensor(std::span<const std::byte> bytes) {
  return onnx::TensorReader().read({.message = as_text(bytes)});
}

}  // namespace tenon::core
