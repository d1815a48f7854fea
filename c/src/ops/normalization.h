/* The parameters of the layer, group and batch normalizations. */
#ifndef TN_OPS_NORMALIZATION_H
#define TN_OPS_NORMALIZATION_H

#include "graph/graph.h"
#include "kernels/activation.h"

typedef struct tn_layer_norm_params {
    int64_t axis; /* the first that is normalized; it may be negative */
    float epsilon;
    tn_dtype stash_type; /* of the outputs Mean and InvStdDev; undefined means f32 */
    bool uncentered;     /* RMS normalization: no mean is subtracted, and none is an output */
} tn_layer_norm_params;

typedef struct tn_group_norm_params {
    int64_t groups; /* 0 for one per channel */
    float epsilon;
    bool scale_per_group; /* as before opset 21 */
} tn_group_norm_params;

typedef struct tn_batch_norm_params {
    float epsilon;
    float momentum;
    bool training;
    bool per_element; /* opset 7's spatial = 0: the statistics have the shape of one sample */
    tn_activation activation; /* of the fused form alone */
} tn_batch_norm_params;

/* BatchNormalization in float32, not in training mode, and then the activation. */
extern const tn_op *const tn_fused_batch_norm_op;

#endif
