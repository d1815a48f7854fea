#include "cuda/backend.h"

#include "cuda/algorithms.h"
#include "cuda/chains.h"
#include "ops/conv.h"
#include "ops/fused_attention.h"
#include "ops/product.h"
#include "ops/reduce.h"
#include "ops/registry.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const tn_algorithm *algorithms;
} standard_ops[] = {
    {"ArgMax", tn_cuda_arg_extreme_algorithms},
    {"ArgMin", tn_cuda_arg_extreme_algorithms},
    {"AveragePool", tn_cuda_pool_algorithms},
    {"AveragePoolBackward", tn_cuda_pool_backward_algorithms},
    {"BatchNormalization", tn_cuda_batch_norm_algorithms},
    {"Concat", tn_cuda_concat_algorithms},
    {"ConstantOfShape", tn_cuda_fill_algorithms},
    {"CumSum", tn_cuda_cumsum_algorithms},
    {"Gather", tn_cuda_gather_algorithms},
    {"GatherElements", tn_cuda_gather_algorithms},
    {"GatherND", tn_cuda_gather_algorithms},
    {"Gemm", tn_cuda_product_algorithms},
    {"GridSample", tn_cuda_grid_sample_algorithms},
    {"GroupNormalization", tn_cuda_group_norm_algorithms},
    {"InstanceNormalization", tn_cuda_group_norm_algorithms},
    {"LayerNormalization", tn_cuda_layer_norm_algorithms},
    {"LogSoftmax", tn_cuda_softmax_algorithms},
    {"MatMul", tn_cuda_product_algorithms},
    {"MaxPool", tn_cuda_pool_algorithms},
    {"MaxPoolBackward", tn_cuda_pool_backward_algorithms},
    {"Pad", tn_cuda_pad_algorithms},
    {"RMSNormalization", tn_cuda_layer_norm_algorithms},
    {"Resize", tn_cuda_resize_algorithms},
    {"Scatter", tn_cuda_scatter_algorithms},
    {"ScatterElements", tn_cuda_scatter_algorithms},
    {"ScatterND", tn_cuda_scatter_algorithms},
    {"SimplifiedLayerNormalization", tn_cuda_layer_norm_algorithms},
    {"Softmax", tn_cuda_softmax_algorithms},
    {"Tile", tn_cuda_tile_algorithms},
    {"TopK", tn_cuda_top_k_algorithms},
    {"Trilu", tn_cuda_trilu_algorithms},
    {"Upsample", tn_cuda_resize_algorithms},
};

static const tn_algorithm *algorithms(const tn_op *op) {
    if (op->infer_shapes == tn_conv_infer_shapes) {
        return tn_cuda_conv_algorithms;
    }
    if (op == tn_fused_matmul_op) {
        return tn_cuda_product_algorithms;
    }
    if (op == tn_fused_attention_op) {
        return tn_cuda_attention_algorithms;
    }
    if (op->flags & TN_OP_ELEMENTWISE) {
        return tn_cuda_elementwise_algorithms;
    }
    if (op->algorithms == tn_reduce_algorithms) {
        return tn_cuda_reduce_algorithms;
    }
    /* By identity, since a custom operator may have a standard one's name. */
    for (size_t i = 0; i < sizeof standard_ops / sizeof *standard_ops; i++) {
        if (strcmp(op->name, standard_ops[i].name) == 0 &&
            op == tn_op_find(op->domain, op->name, (int)tn_max(op->first_opset, TN_FIRST_OPSET))) {
            return standard_ops[i].algorithms;
        }
    }
    return NULL;
}

static void name(void *session, char *text, size_t size) {
    snprintf(text, size, "%s", ((tn_cuda_session *)session)->queue.device->name);
}

const tn_backend tn_cuda_backend = {
    .vendor = "nvidia",
    .name = name,
    .rewrite = tn_cuda_fuse_chains,
    .algorithms = algorithms,
    .open = tn_cuda_session_open,
    .close = tn_cuda_session_close,
    .enter = tn_cuda_session_enter,
    .leave = tn_cuda_session_leave,
    .replay = tn_cuda_replay,
    .release_recording = tn_cuda_release_recording,
};
