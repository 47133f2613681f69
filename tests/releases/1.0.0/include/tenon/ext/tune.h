/* A creator's extension: it lists ways to run a node, and the host times them. */
#ifndef TENON_EXT_TUNE_H
#define TENON_EXT_TUNE_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXTENSION_TUNE "tenon.tune/1"

typedef int32_t tenon_tune_effort;
enum { TENON_TUNE_OFF = 0, TENON_TUNE_FAST = 1, TENON_TUNE_EXHAUSTIVE = 2 };

typedef struct tenon_candidates {
  size_t struct_size;
  tenon_tune_effort effort;
  void (*add)(const struct tenon_candidates* candidates, const char* name);
  void* host_data;
} tenon_candidates;

/* The host prepares each candidate, times it at the hint shapes and remembers the fastest. */
typedef struct tenon_tune {
  size_t struct_size;
  /* Names the ways to run an accepted node; each must run every shape. Any thread. */
  tenon_status (*list)(void* user_data, const tenon_node* node,
                       const tenon_environment* environment, const tenon_candidates* candidates,
                       tenon_error* error);
} tenon_tune;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_TUNE_H */
