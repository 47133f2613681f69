// NumPy's .npy files: a magic string, a version, a header in the form of a Python dict, elements.
#include "cli/data/npy.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cli/data/files.hpp"
#include "cli/failure.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's name without the byte order: "f4".
std::string type_code(tenon_dtype dtype) {
  // Each dtype's name starts with NumPy's letter for its kind.
  return fmt::format("{}{}", sdk::dtype_name(dtype).front(), sdk::byte_size(dtype));
}

/// Removes `count` bytes from the front of `bytes` and returns them.
std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) {
    bad_input("the .npy file is truncated: {} more bytes were expected", count - bytes.size());
  }
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

std::string_view take_header(std::string_view& bytes) {
  if (!is_npy(bytes)) bad_input("not a NumPy .npy file");
  const int version = static_cast<unsigned char>(take(bytes, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) bad_input("version {} of the .npy format is unknown", version);
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(bytes, length);
}

/// The rest of the header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == header.npos) bad_input(R"(the .npy header has no "{}")", key);
  return trim(header.substr(colon + 1));
}

/// What lies between the first character of `value` and `closer`.
std::string_view enclosed(std::string_view value, char closer) {
  const size_t end = value.find(closer, 1);
  if (end == value.npos) bad_input("the .npy header is malformed");
  return value.substr(1, end - 1);
}

std::string_view parse_descr(std::string_view header) {
  const std::string_view value = value_of(header, "descr");
  if (!value.starts_with('\'') && !value.starts_with('"')) {
    bad_input("the .npy file holds records, not plain numbers");
  }
  return enclosed(value, value.front());
}

tenon_dtype parse_dtype(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const sdk::DTypeInfo& info : sdk::dtypes) {
    if (info.dtype != TENON_BFLOAT16 && type_code(info.dtype) == code) return info.dtype;
  }
  bad_input(R"(the .npy dtype "{}" is not a float, an integer or bool)", descr);
}

std::vector<int64_t> parse_shape(std::string_view header) {
  const std::string_view tuple = value_of(header, "shape");
  if (!tuple.starts_with('(')) bad_input("the .npy shape is not a tuple");
  std::vector<std::string_view> parts = split(enclosed(tuple, ')'), ',');
  if (trim(parts.back()).empty()) parts.pop_back();
  std::vector<int64_t> dims;
  for (std::string_view part : parts) {
    part = trim(part);
    if (part.ends_with('L')) part.remove_suffix(1);  // as Python 2 wrote long integers
    const std::optional<int64_t> dim = parse_number<int64_t>(part);
    if (!dim) bad_input(R"(the .npy shape has the dimension "{}")", part);
    dims.push_back(*dim);
  }
  return dims;
}

bool parse_fortran_order(std::string_view header) {
  const std::string_view value = value_of(header, "fortran_order");
  if (!value.starts_with("True") && !value.starts_with("False")) {
    bad_input("the .npy header's fortran_order is neither True nor False");
  }
  return value.starts_with("True");
}

/// Where Fortran order keeps the element that has `index` in C order.
size_t fortran_position(size_t index, Dims dims) {
  size_t position = 0;
  for (size_t axis = dims.size(); axis-- > 0;) {
    const auto size = static_cast<size_t>(dims[axis]);
    position = position * size + index % size;
    index /= size;
  }
  return position;
}

}  // namespace

bool is_npy(std::string_view bytes) {
  return bytes.starts_with(magic);
}

Array parse_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const std::string_view descr = parse_descr(header);
  const tenon_dtype dtype = parse_dtype(descr);
  const std::vector<int64_t> dims = parse_shape(header);
  const bool is_fortran = parse_fortran_order(header);
  const std::string_view elements = take(bytes, checked_byte_size(dtype, dims));

  Array array(dtype, dims);
  const size_t width = sdk::byte_size(dtype);
  for (size_t i = 0, count = array.count(); i < count; ++i) {
    std::byte* element = &array.bytes()[i * width];
    std::memcpy(element, &elements[(is_fortran ? fortran_position(i, dims) : i) * width], width);
    if (descr.starts_with('>')) std::reverse(element, element + width);
    if (dtype == TENON_BOOL && *element != std::byte{0}) *element = std::byte{1};
  }
  return array;
}

void write_npy(const std::string& path, const Array& array) {
  if (array.dtype() == TENON_BFLOAT16 || sdk::is_narrow(array.dtype())) {
    write_npy(path, array.converted(sdk::is_float(array.dtype()) ? TENON_FLOAT32 : TENON_INT8));
    return;
  }
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   type_code(array.dtype()), join(array.dims(), ", "),
                                   array.dims().empty() ? "" : ",");
  // The header ends with a newline, and the elements start at a multiple of 64.
  constexpr size_t preamble_size = magic.size() + 4;
  header.append(63 - (preamble_size + header.size()) % 64, ' ');
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() % 256),
                                          static_cast<char>(header.size() / 256)};
  const std::string_view elements(reinterpret_cast<const char*>(array.bytes().data()),
                                  array.bytes().size());
  write_file(path, {magic, version_and_length, header, elements});
}

}  // namespace tenon::cli
