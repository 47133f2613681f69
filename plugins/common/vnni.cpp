// Asks the processor for VNNI.
#include "common/vnni.hpp"

#include "common/isa.hpp"

namespace tenon::common {

bool has_vnni() {
#if HWY_ARCH_X86_64
  if (vector_target() == HWY_AVX3) return __builtin_cpu_supports("avx512vnni");
  if (vector_target() == HWY_AVX2) return __builtin_cpu_supports("avxvnni");
#endif
  return false;
}

}  // namespace tenon::common
