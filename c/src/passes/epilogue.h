/* The nodes after a Conv or a matrix product that it can apply as it stores its result. */
#ifndef TN_PASSES_EPILOGUE_H
#define TN_PASSES_EPILOGUE_H

#include "kernels/activation.h"
#include "passes/match.h"

typedef struct tn_epilogue {
    tn_node *parts[4]; /* the node itself, then those of the three below that it has */
    size_t part_count;
    tn_value *bias;     /* the node's own, or one that is added to a MatMul; or null */
    tn_value *residual; /* or null */
    tn_activation activation;
    tn_value *result;
} tn_epilogue;

/* For a node with a float32 result. A MatMul must pass tn_is_weighted_matmul. */
tn_epilogue tn_match_epilogue(tn_node *node);

#endif
