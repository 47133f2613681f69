/* An application's own parallel-for, as tenon_pool_wrap takes it. */
#include <stddef.h>

void openmp_for(void* user_data, size_t count, void (*work)(void*, size_t), void* data) {
  (void)user_data;
#pragma omp parallel for num_threads(count) schedule(static, 1)
  for (size_t i = 0; i < count; ++i) work(data, i);
}
