/* Reads a buffer as fast as the cores can: each follows four streams, and prefetches them. */
#include <stddef.h>
#include <stdint.h>

enum { STREAMS = 4, LINES_AHEAD = 32 };

typedef uint64_t Line __attribute__((vector_size(64), aligned(8)));

/* Returns a word that depends on every line, so that no read can be optimised away. */
uint64_t read_memory(const Line* lines, size_t bytes, int threads) {
  const size_t length = bytes / sizeof(Line) / STREAMS / (size_t)threads;
  uint64_t result = 0;
#pragma omp parallel for num_threads(threads) reduction(^ : result)
  for (int thread = 0; thread < threads; ++thread) {
    const Line* first = lines + (size_t)thread * STREAMS * length;
    Line sum = {0};
    for (size_t i = 0; i < length; ++i) {
      for (size_t stream = 0; stream < STREAMS; ++stream) {
        __builtin_prefetch(first + stream * length + i + LINES_AHEAD, 0, 2);
        sum ^= first[stream * length + i];
      }
    }
    for (int word = 0; word < 8; ++word) result ^= sum[word];
  }
  return result;
}
