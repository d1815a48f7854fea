/* QuantizedMatMul and QuantizedConv, into which every product of 8-bit integers is expanded or
 * rewritten. Both start from the int32 sums of (x - x_zero) . (w - w_zero), plus an i32 bias. The
 * inputs that they have decide the rest:
 *
 *   no scales            the sums
 *   x_scale, w_scale     f32: activation(sums * x_scale * w_scale + an f32 bias + residual)
 *   and y_scale          that, quantized to the type of y_zero. The activation is at most a clip.
 * If there is a residual, it has 8 bits, and what it is added to is quantized once before.
 *
 * What belongs to w has one element, or one for each column or output channel. In QuantizedMatMul,
 * what belongs to x or y may likewise have one for each row. Only a node that has parts has a
 * residual or an activation. */
#ifndef TN_OPS_QUANTIZED_PRODUCT_H
#define TN_OPS_QUANTIZED_PRODUCT_H

#include "ops/conv.h"
#include "ops/product.h"
#include "ops/quantize.h"

/* The inputs. The first four are where the float operators have them. */
enum {
    TN_QUANTIZED_X,
    TN_QUANTIZED_W,
    TN_QUANTIZED_BIAS,
    TN_QUANTIZED_RESIDUAL,
    TN_QUANTIZED_X_SCALE,
    TN_QUANTIZED_X_ZERO,
    TN_QUANTIZED_W_SCALE,
    TN_QUANTIZED_W_ZERO,
    TN_QUANTIZED_Y_SCALE,
    TN_QUANTIZED_Y_ZERO,
    TN_QUANTIZED_INPUTS
};

/* The first member lets the float operators' helpers take a call. Only its geometry counts. */
typedef struct tn_quantized_params {
    union {
        tn_conv_params conv;
        tn_product_params product;
    };
    bool is_conv;
    tn_activation activation;
    /* With an 8-bit residual: how the product is quantized before the addition, and the residual.
     */
    tn_quantization inner;
    tn_quantization addend;
} tn_quantized_params;

static inline const tn_quantized_params *tn_quantized_params_of(const tn_call *call) {
    return call->params;
}

static inline bool tn_quantized_has_integer_bias(const tn_call *call) {
    return tn_call_has_input(call, TN_QUANTIZED_BIAS) &&
           call->inputs[TN_QUANTIZED_BIAS].dtype == TN_I32;
}

const tn_op *tn_quantized_product_op(const tn_quantized_params *params);

/* Appends a node with all the inputs above, of which omitted ones are null. It takes the name and
 * the mask of `origin`. */
tn_status tn_add_quantized_product(tn_graph *graph, const tn_node *origin,
                                   const tn_quantized_params *params, tn_value *const *inputs,
                                   tn_value **output);

/* Their hooks. */
tn_status tn_quantized_infer_types(tn_call *call);
tn_status tn_quantized_infer_shapes(tn_call *call);

/* The columns or the output channels, or TN_UNKNOWN. w must have a rank that passes inference. */
int64_t tn_quantized_channels(const tn_call *call);

/* A scale, a zero point or the bias of QuantizedMatMul, in a shape that broadcasts to its stack of
 * result matrices. */
tn_tensor_desc tn_quantized_parameter(const tn_call *call, size_t input);

bool tn_quantized_naive_usable(const tn_call *call);
tn_status tn_quantized_naive_run(const tn_call *call);

/* Whether only the channel decides which scales, zero points and bias apply. The algorithms below
 * need that. */
bool tn_quantized_is_per_channel(const tn_call *call);

tn_status tn_quantized_product_pack(tn_call *call, uint32_t *replaced);
tn_status tn_quantized_product_prepare(tn_call *call);
tn_status tn_quantized_product_run(const tn_call *call);

bool tn_quantized_winograd_fits_filter(const tn_call *call); /* needs no shape but the filter's */
tn_status tn_quantized_winograd_pack(tn_call *call, uint32_t *replaced);
bool tn_quantized_winograd_usable(const tn_call *call);
bool tn_quantized_winograd_preferred(const tn_call *call);
tn_status tn_quantized_winograd_prepare(tn_call *call);
tn_status tn_quantized_winograd_run(const tn_call *call);

bool tn_quantized_depthwise_usable(const tn_call *call);
tn_status tn_quantized_depthwise_prepare(tn_call *call);
tn_status tn_quantized_depthwise_run(const tn_call *call);

#endif
