/* The extension of a creator for the op "Subgraph" that compiles whole parts of a model, as an
 * accelerator's does. Its backend must be TENON_BACKEND_ON_REQUEST. */
#ifndef TENON_EXT_PARTITION_H
#define TENON_EXT_PARTITION_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXTENSION_PARTITION "tenon.partition/1"

/* The creator is asked about each node of its dtype before that is lowered or fused, so it sees
 * Relu, Gemm and LSTM by name; if it declines one, it is asked about the lowering. It is not asked
 * about control flow, random ops, or ops whose shapes depend on values that are not constant.
 *
 * The host gathers the supported nodes into few partitions that can each run as one step. Each
 * becomes a node with those parts, whose operands are as tenon_subgraph describes. If `accept` or
 * `prepare` then gives TENON_ERROR_UNSUPPORTED, the parts are assigned again without this creator,
 * and `tenon explain` shows the reason. */
typedef struct tenon_partition {
  size_t struct_size;
  /* Declines with TENON_ERROR_UNSUPPORTED and a reason. Cheap and free of side effects. Any
   * thread. */
  tenon_status (*supports)(void* user_data, const tenon_node* node,
                           const tenon_environment* environment, tenon_error* error);
} tenon_partition;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_PARTITION_H */
