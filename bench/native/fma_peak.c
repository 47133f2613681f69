/* Keeps one core's multiply-add units full, on the widest vectors that the compiler may use. */
#include <stdint.h>

/* The chains are independent, and outnumber the units times their latency. */
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

/* Returns the operations done. `value` goes in and out so that none can be optimised away. */
double fma_burst(int64_t rounds, float* value) {
  const Vector factor = (Vector){0} + *value;
  Vector sums[CHAINS];
  for (int chain = 0; chain < CHAINS; ++chain) sums[chain] = factor + (float)chain;
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
    for (int chain = 0; chain < CHAINS; ++chain) sums[chain] = sums[chain] * factor + factor;
  }
  for (int chain = 0; chain < CHAINS; ++chain) {
    for (int lane = 0; lane < LANES; ++lane) *value += sums[chain][lane];
  }
  return 2.0 * LANES * CHAINS * (double)rounds;
}
