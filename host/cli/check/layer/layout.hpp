// Where a tensor's elements lie in memory, and other ways to lay them out.
#pragma once

#include <tenon/ext/format.h>

#include <map>

#include "cli/check/layer/space.hpp"

namespace tenon::cli {

/// Those that the plugin under check has defined. Only their sizes are known.
std::map<tenon_format, tenon_format_definition>& own_formats();

/// The bytes from a tensor's lowest element to its highest.
struct Footprint {
  explicit Footprint(const tenon_tensor& tensor);

  size_t before = 0;  // of its first element
  size_t size = 0;
};

/// The bytes of an element, or 1 where elements share bytes.
size_t element_size(const tenon_tensor& tensor);

/// Strides that permute, space out and reverse axes; the same for the same arguments.
std::vector<int64_t> unusual_strides(Dims dims, size_t seed);

/// The footprint of a strided tensor that holds these row-major elements, with `filler` between.
Bytes spread_out(const Bytes& elements, const tenon_tensor& strided, std::byte filler);

/// Throws unless the lanes past a blocked tensor's channels hold zero, or bytes of `zero_point`.
void check_padding(const Bytes& stored, const tenon_tensor& tensor, std::byte zero_point,
                   std::string_view name);

}  // namespace tenon::cli
