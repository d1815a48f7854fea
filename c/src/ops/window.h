/* The sliding window of convolution and pooling. */
#ifndef TN_OPS_WINDOW_H
#define TN_OPS_WINDOW_H

#include "graph/graph.h"
#include "kernels/window.h"

typedef enum tn_auto_pad {
    TN_PAD_EXPLICIT,
    TN_PAD_SAME_UPPER,
    TN_PAD_SAME_LOWER,
    TN_PAD_VALID
} tn_auto_pad;

/* The attributes kernel_shape, strides, dilations, pads, auto_pad and ceil_mode. Spatial axis i is
 * at index i, and the defaults are filled in. */
typedef struct tn_window_params {
    int rank; /* the spatial axes; 0 if no attribute tells */
    tn_auto_pad auto_pad;
    bool ceil_mode;
    int64_t kernel[TN_WINDOW_RANK]; /* 0 without kernel_shape */
    int64_t strides[TN_WINDOW_RANK];
    int64_t dilations[TN_WINDOW_RANK];
    int64_t pads_begin[TN_WINDOW_RANK];
    int64_t pads_end[TN_WINDOW_RANK];
} tn_window_params;

tn_status tn_window_parse(const tn_node *node, tn_window_params *params);

/* Lays the window over x, which is [N, C, spatial...]. `kernel` has one size per spatial axis, or
 * is null for kernel_shape. Unknown sizes give unknown output sizes. */
tn_status tn_window_resolve(const tn_window_params *params, const tn_tensor_desc *x,
                            const int64_t *kernel, tn_window *window);

/* Sets y's rank, batch and spatial sizes, and gives it `channels`. */
void tn_window_output_shape(const tn_window *window, const tn_tensor_desc *x, int64_t channels,
                            tn_tensor_desc *y);

#endif
