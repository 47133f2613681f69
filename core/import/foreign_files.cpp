// The signatures of foreign files, each with the way to a model that Tenon reads.
#include "core/import/foreign_files.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "core/error.hpp"

namespace tenon::core {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view pickle =
    "a Python pickle, such as a PyTorch checkpoint; export the model with torch.onnx.export";

constexpr std::array<Signature, 16> signatures = {{
    {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint; unpack it, or export the model with "
     "torch.onnx.export"},
    {0, "\x80\x02", pickle},
    {0, "\x80\x03", pickle},
    {0, "\x80\x04", pickle},
    {0, "\x80\x05", pickle},
    {0, "\x1f\x8b", "compressed with gzip; unpack it"},
    {0, "BZh", "compressed with bzip2; unpack it"},
    {0, "\xfd\x37zXZ", "compressed with xz; unpack it"},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it with tf2onnx"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG image"},
    {0, "GGUF", "a GGUF file"},
    {6, {"\0\0{\"", 4}, "a safetensors file, which holds weights but no graph"},
}};

bool is_text(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 1024);
  return std::all_of(head.begin(), head.end(), [](unsigned char letter) {
    return letter >= ' ' || letter == '\n' || letter == '\r' || letter == '\t';
  });
}

bool is_web_page(std::string_view bytes) {
  std::string head(bytes.substr(0, 1024));
  for (char& letter : head) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  const std::array<std::string_view, 2> marks = {"<html", "<!doctype html"};
  return is_text(head) && std::any_of(marks.begin(), marks.end(), [&](std::string_view mark) {
           return head.find(mark) != std::string::npos;
         });
}

}  // namespace

void refuse_placeholder(std::string_view bytes, std::string_view wanted) {
  if (bytes.starts_with("version https://git-lfs")) {
    invalid("it is a Git LFS pointer, not {} itself; run `git lfs pull`", wanted);
  }
  if (is_web_page(bytes)) {
    invalid("it is an HTML page, not {}; download the raw file, not the page that shows it",
            wanted);
  }
}

std::string_view describe_foreign_file(std::string_view bytes) {
  for (const auto& [offset, mark, description] : signatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(mark)) return description;
  }
  return {};
}

void refuse_foreign_file(std::string_view bytes) {
  if (bytes.empty()) invalid("it is empty");
  refuse_placeholder(bytes, "the model");
  if (const std::string_view kind = describe_foreign_file(bytes); !kind.empty()) {
    invalid("it is not an ONNX model: it is {}", kind);
  }
  if (is_text(bytes)) invalid("it is not an ONNX model: it is text");
}

}  // namespace tenon::core
