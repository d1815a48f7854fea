/* Element-wise nodes, alone or in chains, as generated kernels. */
#ifndef TN_CUDA_CHAINS_H
#define TN_CUDA_CHAINS_H

#include "graph/graph.h"

#define TN_CUDA_CHAIN_LENGTH 24

/* Its parts are element-wise nodes, of which only the last has uses outside. */
extern const tn_op tn_cuda_chain_op;

/* Replaces connected element-wise nodes by chains. The graph is indexed. */
tn_status tn_cuda_fuse_chains(tn_graph *graph);

/* Whether a kernel can be generated for this node. */
bool tn_cuda_has_formula(const tn_node *node);

/* The inputs that its formula reads, which are the first ones. */
size_t tn_cuda_formula_inputs(const tn_node *node);

#endif
