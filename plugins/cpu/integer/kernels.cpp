// The list of the cpu backend's kernels for 8-bit integers.
#include "cpu/integer/kernels.hpp"

#include "common/integer/kernels.hpp"
#include "cpu/kernels.hpp"

namespace tenon::cpu {

void add_integer_kernels(sdk::Backend& backend) {
  add_integer_linear(backend);
  add_byte_search(backend);
  common::integer::add_arithmetic(backend, TENON_FORMAT_PLAIN);
  common::integer::add_lookup(backend, TENON_FORMAT_PLAIN);
  common::integer::add_quantise(backend, TENON_FORMAT_PLAIN);
  common::integer::add_dynamic_quantise(backend, TENON_FORMAT_PLAIN);
}

}  // namespace tenon::cpu
