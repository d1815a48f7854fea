/* The family of convolutions: Conv, the form of it that rewrites make, ConvTranspose, and those of
 * the domain "tenon". Each relates the three tensors of one forward convolution y = conv(x, w), and
 * computes one of them, or its gradient, from the other two. */
#ifndef TN_OPS_CONV_H
#define TN_OPS_CONV_H

#include "kernels/activation.h"
#include "ops/window.h"

typedef enum tn_conv_role {
    /* y = activation(conv(x, w) + bias + residual) from (x, w, bias?, residual?). The residual has
     * y's shape. So may the bias of ConvBias and BatchConvBias; any other is a vector. */
    TN_CONV_FORWARD,
    TN_CONV_BACKWARD_DATA,  /* x from (w, y, x's shape) */
    TN_CONV_TRANSPOSE,      /* the same plus a bias, from (y, w, bias?) */
    TN_CONV_BACKWARD_FILTER /* w from (x, y, w's shape) */
} tn_conv_role;

typedef enum tn_filter_sharing {
    TN_FILTER_SHARED,     /* w is [OC, IC / G, kernel...] */
    TN_FILTER_PER_SAMPLE, /* [N, OC, IC / G, KH, KW] */
    TN_FILTER_PER_TILE    /* [G, SH, SW, IC / G, KH, KW, OC / G], for SH x SW equal tiles of y */
} tn_filter_sharing;

/* With int8 x, w and residual and an int32 bias, y is this, rounded half to even and saturated:
 *
 *     activation((conv(x, w) + bias) * scales.x * scales.w + residual * scales.z) / scales.y */
typedef struct tn_conv_scales {
    float x;
    float w;
    float z;
    float y;
} tn_conv_scales;

typedef struct tn_conv_params {
    tn_window_params window;
    int64_t group; /* 0 if only the filter tells; see tn_conv_groups */
    tn_activation activation;
    tn_conv_role role;
    tn_filter_sharing sharing;
    bool flip;       /* the filter is reversed on each spatial axis */
    bool transposed; /* in a call that a gradient makes: w is a view with its channels swapped */
    tn_conv_scales scales;
    const tn_attribute *output_padding; /* of ConvTranspose; either may be null */
    const tn_attribute *output_shape;
} tn_conv_params;

extern const tn_op *const tn_fused_conv_op;

/* Those of ONNX's Conv. */
#define TN_CONV_ATTRIBUTES                                                                         \
    {.name = "auto_pad", .type = TN_ATTRIBUTE_STRING},                                             \
        {.name = "dilations", .type = TN_ATTRIBUTE_INTS},                                          \
        {.name = "group", .type = TN_ATTRIBUTE_INT},                                               \
        {.name = "kernel_shape", .type = TN_ATTRIBUTE_INTS},                                       \
        {.name = "pads", .type = TN_ATTRIBUTE_INTS}, {                                             \
        .name = "strides", .type = TN_ATTRIBUTE_INTS                                               \
    }

enum {
    TN_CONV_BIAS = 2,
    TN_CONV_SHAPE = 2,
    TN_CONV_RESIDUAL = 3
};

/* The forward convolution's tensors, among a call's inputs and its output. */
typedef struct tn_conv_operands {
    tn_tensor_desc *x;
    tn_tensor_desc *w;
    tn_tensor_desc *y;
} tn_conv_operands;

tn_conv_operands tn_conv_operands_of(const tn_call *call);

/* An `infer_shapes` hook. */
tn_status tn_conv_infer_shapes(tn_call *call);

/* The rest take a call whose shapes have been inferred. */

/* The forward convolution's window. ConvTranspose may make its pads negative. */
tn_window tn_conv_window(const tn_call *call);

int64_t tn_conv_groups(const tn_call *call);

/* w, which has data, with its spatial axes reversed if the call says `flip`. */
tn_tensor_desc tn_conv_filter(const tn_call *call);

/* Makes a number that tells packed forms of w apart also tell how the call views its weight. */
static inline int64_t tn_conv_filter_variant(const tn_call *call, int64_t variant) {
    const tn_conv_params *params = call->params;
    return variant * 4 + (params->transposed ? 2 : 0) + params->flip;
}

/* Whether a shared filter has one input and one output channel in each of several groups. */
static inline bool tn_conv_is_depthwise(const tn_call *call) {
    const int64_t *filter = tn_conv_operands_of(call).w->shape;
    return filter[0] > 1 && filter[0] == tn_conv_groups(call) && filter[1] == 1;
}

static inline bool tn_conv_has_bias(const tn_call *call) {
    tn_conv_role role = ((const tn_conv_params *)call->params)->role;
    return (role == TN_CONV_FORWARD || role == TN_CONV_TRANSPOSE) &&
           tn_call_has_input(call, TN_CONV_BIAS);
}

static inline bool tn_conv_has_full_bias(const tn_call *call) {
    return tn_conv_has_bias(call) && call->inputs[TN_CONV_BIAS].rank > 1;
}

static inline bool tn_conv_is_plain_f32(const tn_call *call) {
    return call->inputs[0].dtype == TN_F32 && !tn_conv_has_full_bias(call);
}

/* For `prepare`: makes the result and all that has its shape channels-last, and a vector of
 * biases contiguous. */
void tn_conv_require_layouts(tn_call *call);

#endif
