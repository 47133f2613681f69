// Reads tensors from raw bytes, typed fields, external files and sparse lists.
#include "core/import/onnx/tensor_reader.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "core/error.hpp"
#include "core/import/foreign_files.hpp"
#include "core/import/onnx/fields.hpp"
#include "core/limits/budget.hpp"

namespace tenon::core::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are used as ONNX stores them");

/// Smaller tensors are copied: that aligns them, and sharing a page would save nothing.
constexpr size_t least_mapped_bytes = 4096;

void check_count(size_t stored, size_t needed, std::string_view unit, const Dims& dims) {
  if (stored == needed) return;
  invalid("it holds {} {}, but its shape {} needs {}", stored, unit, to_string(to_shape(dims)),
          needed);
}

TensorPtr from_bytes(DType dtype, const Dims& dims, std::string_view bytes,
                     const std::shared_ptr<const MappedFile>& file) {
  check_count(bytes.size(), checked_byte_size(dtype, dims), "bytes", dims);
  if (dtype == TENON_BOOL) {
    // Kernels count on a bool's being 0 or 1.
    const auto tensor = Tensor::allocate(dtype, dims);
    for (size_t i = 0; i < bytes.size(); ++i) tensor->data()[i] = std::byte(bytes[i] != 0 ? 1 : 0);
    return tensor;
  }
  if (!file || bytes.size() < least_mapped_bytes) return Tensor::copy_of(dtype, dims, bytes.data());
  return Tensor::mapped(dtype, dims, reinterpret_cast<const std::byte*>(bytes.data()), file);
}

/// The low bytes of each integer are the element, also for the small floats. Elements of under 8
/// bits come a byte of them to each integer.
TensorPtr from_integers(DType dtype, const Dims& dims, const std::vector<int64_t>& integers) {
  const size_t size = sdk::byte_size(dtype);
  check_count(integers.size(), checked_byte_size(dtype, dims) / size, "elements", dims);
  const auto tensor = Tensor::allocate(dtype, dims);
  for (size_t i = 0; i < integers.size(); ++i) {
    const int64_t bits = dtype == TENON_BOOL && integers[i] != 0 ? 1 : integers[i];
    std::memcpy(tensor->data() + i * size, &bits, size);
  }
  return tensor;
}

size_t parse_size(const StringPair& entry) {
  const auto& [key, digits] = entry;
  size_t size = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, failure] = std::from_chars(digits.data(), end, size);
  if (failure != std::errc() || stop != end) {
    invalid(R"(the {} of its external data, "{}", is not a number of bytes)", key, digits);
  }
  return size;
}

/// Where element `i` of a sparse tensor lies, given a flat index or one for each axis.
size_t sparse_position(const Tensor& indices, size_t i, std::span<const int64_t> extents) {
  int64_t position = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t index = indices.integer(i * extents.size() + axis);
    if (index < 0 || index >= extents[axis]) invalid("its sparse index {} is out of range", index);
    position = position * extents[axis] + index;
  }
  return static_cast<size_t>(position);
}

TensorPtr densify(const Tensor& values, const Tensor& indices, const Dims& dims) {
  if (sdk::dtype_info(values.dtype()).bits < 8) {
    unsupported("a sparse tensor of {} is not supported", dtype_name(values.dtype()));
  }
  const auto dense = Tensor::allocate(values.dtype(), dims);
  const Dims extents = indices.dims().size() == 2 ? dims : Dims{int64_t(dense->count())};
  if (indices.count() != values.count() * extents.size()) {
    invalid("it has {} sparse values but {} indices", values.count(), indices.count());
  }
  std::memset(dense->data(), 0, dense->byte_size());
  const size_t size = sdk::byte_size(values.dtype());
  for (size_t i = 0; i < values.count(); ++i) {
    const size_t position = sparse_position(indices, i, extents);
    std::memcpy(dense->data() + position * size, values.data() + i * size, size);
  }
  return dense;
}

/// Whether a file, once all links are followed, is in the folder of the model's path or in that of
/// the file which this path leads to. A download cache keeps both as links to one folder of blobs.
bool lies_with_model(const std::filesystem::path& file, const std::filesystem::path& model) {
  namespace fs = std::filesystem;
  std::error_code failure;
  const fs::path real = fs::canonical(file, failure);
  if (failure) return true;  // opening it will give the cause
  const auto holds = [&](const fs::path& folder) {
    return !folder.empty() && std::ranges::mismatch(folder, real).in1 == folder.end();
  };
  return holds(fs::canonical(model.parent_path() / ".", failure)) ||
         holds(fs::canonical(model, failure).parent_path());
}

/// Data may rightly lie inside an archive or a safetensors file, so the kind of a file is only a
/// likely cause of its being too short.
std::string note_kind(std::string_view bytes) {
  const std::string_view kind = describe_foreign_file(bytes);
  return kind.empty() ? "" : fmt::format("; it is {}", kind);
}

}  // namespace

DType to_dtype(int64_t element_type) {
  // The ABI numbers dtypes as ONNX does.
  const auto dtype = static_cast<DType>(element_type);
  if (dtype == element_type && sdk::dtype_info(dtype).bits != 0) return dtype;
  constexpr std::array<std::pair<int64_t, std::string_view>, 3> others = {
      {{8, "string"}, {14, "complex64"}, {15, "complex128"}}};
  for (const auto& [number, name] : others) {
    if (number == element_type) unsupported("the type {} is not supported", name);
  }
  if (element_type == 0) invalid("it has no element type");
  unsupported("the type number {} is not known", element_type);
}

struct TensorReader::Stored {
  int64_t element_type = 0;
  Dims dims;
  std::optional<std::string_view> raw;
  std::vector<std::string_view> reals;  // one piece where the field is packed
  std::vector<int64_t> integers;
  bool is_external = false;
  std::vector<StringPair> external;
};

TensorReader::TensorReader(std::shared_ptr<const MappedFile> file, const std::string& path)
    : file_(std::move(file)), path_(path) {}

TensorPtr TensorReader::read(const TensorProto& tensor) {
  return tensor.sparse ? read_sparse(tensor.message) : read_dense(tensor.message);
}

TensorReader::Stored TensorReader::parse(std::string_view message) {
  enum : uint8_t { dims = 1, data_type, segment, float_data, int32_data, int64_data = 7 };
  enum : uint8_t { raw_data = 9, double_data, uint64_data, external_data = 13, data_location };
  Stored stored;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == dims) field.append_integers(stored.dims);
    if (number == data_type) stored.element_type = field.integer();
    if (number == segment) unsupported("a tensor in segments is not supported");
    if (number == raw_data) stored.raw = field.bytes();
    if (number == float_data) stored.reals.push_back(field.fixed(sizeof(float)));
    if (number == double_data) stored.reals.push_back(field.fixed(sizeof(double)));
    if (number == external_data) stored.external.push_back(parse_entry(field.bytes()));
    if (number == data_location) stored.is_external = field.integer() == 1;
    if (number == int32_data || number == int64_data || number == uint64_data) {
      field.append_integers(stored.integers);
    }
  }
  return stored;
}

TensorPtr TensorReader::read_dense(std::string_view message) {
  const Stored stored = parse(message);
  const DType dtype = to_dtype(stored.element_type);
  if (stored.is_external) return read_external(stored, dtype);
  if (stored.raw && !stored.raw->empty()) return from_bytes(dtype, stored.dims, *stored.raw, file_);
  if (dtype != TENON_FLOAT32 && dtype != TENON_FLOAT64) {
    return from_integers(dtype, stored.dims, stored.integers);
  }
  if (stored.reals.size() == 1) return from_bytes(dtype, stored.dims, stored.reals[0], file_);
  std::string joined;
  for (const std::string_view piece : stored.reals) joined += piece;
  return from_bytes(dtype, stored.dims, joined, nullptr);
}

TensorPtr TensorReader::read_sparse(std::string_view message) {
  enum : uint8_t { values_field = 1, indices_field, dims_field };
  TensorPtr values;
  TensorPtr indices = Tensor::allocate(TENON_INT64, {0});
  Dims dims;
  for (Fields field(message); field.next();) {
    if (field.number() == values_field) values = read_dense(field.bytes());
    if (field.number() == indices_field) indices = read_dense(field.bytes());
    if (field.number() == dims_field) field.append_integers(dims);
  }
  if (!values) invalid("it is sparse but has no values");
  return densify(*values, *indices, dims);
}

TensorPtr TensorReader::read_external(const Stored& stored, DType dtype) {
  std::string_view location;
  size_t offset = 0;
  size_t length = checked_byte_size(dtype, stored.dims);
  for (const StringPair& entry : stored.external) {
    if (entry.first == "location") location = entry.second;
    if (entry.first == "offset") offset = parse_size(entry);
    if (entry.first == "length") length = parse_size(entry);
  }
  const auto& file = external_file(location);
  const std::string_view bytes = file->bytes();
  if (offset > bytes.size() || length > bytes.size() - offset) {
    invalid(R"(external data "{}" is truncated: it has {} bytes, but {} are needed from byte {}{})",
            location, bytes.size(), length, offset, note_kind(bytes));
  }
  return from_bytes(dtype, stored.dims, bytes.substr(offset, length), file);
}

const std::shared_ptr<const MappedFile>& TensorReader::external_file(std::string_view location) {
  if (!file_) {
    unsupported(R"(its data is in the file "{}"; load the model by its path, not from bytes)",
                location);
  }
  if (location.empty() || location.find('\0') != std::string_view::npos) {
    invalid("its external data has no valid location");
  }
  const auto relative = std::filesystem::path(location).lexically_normal();
  if (relative.has_root_path() || *relative.begin() == "..") {
    invalid(R"(external data "{}" is outside the model's folder)", location);
  }
  const std::string path = path_.parent_path() / relative;
  auto& file = external_files_[path];
  if (file) return file;
  try {
    // An archive or a repository can hold a link to any file of the user's.
    if (!lies_with_model(path, path_)) {
      invalid("a link leads outside the model's folder; put the file itself beside the model");
    }
    const auto mapped = std::make_shared<const MappedFile>(path);
    refuse_placeholder(mapped->bytes(), "the data");
    file = mapped;
  } catch (const Error& error) {
    fail(error.status(), R"(external data "{}": {})", path, error.what());
  }
  Budget::note_file(file->bytes().size());
  return file;
}

}  // namespace tenon::core::onnx
