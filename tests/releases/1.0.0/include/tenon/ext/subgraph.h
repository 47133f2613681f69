/* The extension of a creator for the op "Subgraph": it claims several nodes as one kernel. */
#ifndef TENON_EXT_SUBGRAPH_H
#define TENON_EXT_SUBGRAPH_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXTENSION_SUBGRAPH "tenon.subgraph/1"

typedef struct tenon_graph {
  size_t struct_size;
  size_t node_count;
  const tenon_node* const* nodes; /* in running order, with their epilogues */
  /* Proposes nodes, by rising index, as one kernel. Proposals may overlap. */
  void (*propose)(const struct tenon_graph* graph, size_t count, const size_t* nodes);
  void* host_data;
} tenon_graph;

/* Each proposal that can run as one step becomes a node with those parts. Its inputs are the values
 * that the parts read from outside, in order of first use, and its outputs those that are needed
 * outside, in order of making. The creator is asked about it as about any node, and the proposals
 * that save most against their parts are taken. */
typedef struct tenon_subgraph {
  size_t struct_size;
  /* Free of side effects. Any thread. */
  tenon_status (*find)(void* user_data, const tenon_graph* graph, tenon_error* error);
} tenon_subgraph;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_SUBGRAPH_H */
