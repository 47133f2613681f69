// The two functions that Highway's dispatch needs from libhwy, for x86-64 and AArch64.
//
// With them a plugin does not load that library, which in version 1.0 first calibrates a timer for
// 5 ms: a third of the start-up of a prepared ResNet-50.
#include <hwy/targets.h>

#if HWY_ARCH_X86_64 || HWY_ARCH_ARM_A64
namespace hwy {

#if HWY_ARCH_ARM_A64
/// Every such processor has NEON. Highway would also ask for AES, which no kernel uses and a
/// Raspberry Pi 4 lacks.
int64_t SupportedTargets() {  // NOLINT(readability-identifier-naming)
  return HWY_NEON;
}
#else
/// The features are those with which Highway compiles each target.
int64_t SupportedTargets() {  // NOLINT(readability-identifier-naming)
  __builtin_cpu_init();
  const bool sse4 = __builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("sse4.2") &&
                    __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("aes");
  const bool avx2 = sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("f16c");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  return HWY_STATIC_TARGET | (sse4 ? HWY_SSE4 : 0) | (avx2 ? HWY_AVX2 : 0) |
         (avx512 ? HWY_AVX3 : 0);
}
#endif

ChosenTarget& GetChosenTarget() {  // NOLINT(readability-identifier-naming)
  static ChosenTarget target;
  return target;
}

}  // namespace hwy
#endif
