/* The reference algorithm of every convolution and gradient. It visits each triple of elements of
 * x, w and y that the forward convolution relates, and adds the product of two to the third. */
#include "ops/conv_algorithms.h"
#include "ops/reference.h"
#include "tensor/indexing.h"

#include <math.h>

/* The taps of the filter between two channels, for one position in one sample of y. */
static tn_tensor_desc filter_between(const tn_call *call, int64_t sample, int64_t position,
                                     int64_t filter, int64_t channel, int *kernel_axis) {
    const tn_tensor_desc *y = tn_conv_operands_of(call).y;
    tn_tensor_desc w = tn_conv_filter(call);
    const int64_t *strides = w.strides;
    int64_t offset = 0;
    switch (((const tn_conv_params *)call->params)->sharing) {
    case TN_FILTER_SHARED:
        offset = filter * strides[0] + channel * strides[1];
        *kernel_axis = 2;
        break;
    case TN_FILTER_PER_SAMPLE:
        offset = sample * strides[0] + filter * strides[1] + channel * strides[2];
        *kernel_axis = 3;
        break;
    case TN_FILTER_PER_TILE:
        offset = filter / w.shape[6] * strides[0] +
                 position / y->shape[3] / (y->shape[2] / w.shape[1]) * strides[1] +
                 position % y->shape[3] / (y->shape[3] / w.shape[2]) * strides[2] +
                 channel * strides[3] + filter % w.shape[6] * strides[6];
        *kernel_axis = 4;
        w.rank--;
        break;
    }
    w.data = tn_desc_element(&w, offset);
    return w;
}

static void accumulate(const tn_call *call) {
    tn_conv_role role = ((const tn_conv_params *)call->params)->role;
    tn_conv_operands all = tn_conv_operands_of(call);
    tn_window window = tn_conv_window(call);
    int64_t filters = all.y->shape[1];
    int64_t groups = tn_conv_groups(call);
    int64_t depth = all.x->shape[1] / groups;
    int64_t positions = tn_window_volume(window.output);
    for (int64_t i = 0, count = tn_desc_count(all.y); i < count; i++) {
        int64_t sample = i / positions / filters;
        int64_t filter = i / positions % filters;
        int64_t first_plane = (sample * groups + filter / (filters / groups)) * depth;
        double *y = (double *)all.y->data + i;
        for (int64_t channel = 0; channel < depth; channel++) {
            int axis = 0;
            tn_tensor_desc taps =
                filter_between(call, sample, i % positions, filter, channel, &axis);
            for (int64_t tap = 0; tap < tn_window_volume(window.kernel); tap++) {
                int64_t source = tn_window_source(&window, i % positions, tap);
                if (source < 0) {
                    continue;
                }
                double *x = (double *)all.x->data +
                            (first_plane + channel) * tn_window_volume(window.input) + source;
                double *w = (double *)taps.data + tn_desc_offset(&taps, axis, taps.rank, tap);
                if (role == TN_CONV_FORWARD) {
                    *y += *x * *w;
                } else if (role == TN_CONV_BACKWARD_FILTER) {
                    *w += *x * *y;
                } else {
                    *x += *w * *y;
                }
            }
        }
    }
}

static double activate(tn_activation activation, double v) {
    switch (activation.kind) {
    case TN_ACTIVATION_CLIP:
        return v < 0 ? 0 : v;
    case TN_ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-v));
    case TN_ACTIVATION_HARD_SWISH:
        return v * fmin(fmax(v + 3, 0), 6) / 6;
    default:
        return v;
    }
}

static void finish(const tn_call *call, bool quantized) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *result = &call->outputs[0];
    tn_conv_scales scales = quantized ? params->scales : (tn_conv_scales){1, 1, 1, 1};
    const double *bias = tn_call_input_data(call, TN_CONV_BIAS);
    const double *z = tn_call_input_data(call, TN_CONV_RESIDUAL);
    double *y = result->data;
    for (int64_t i = 0, count = tn_desc_count(result); i < count; i++) {
        if (bias) {
            bool is_vector = call->inputs[TN_CONV_BIAS].rank == 1;
            y[i] += bias[is_vector ? i / result->strides[1] % result->shape[1] : i];
        }
        y[i] = activate(params->activation, y[i] * scales.x * scales.w + (z ? z[i] * scales.z : 0));
        y[i] = quantized ? nearbyint(y[i] / scales.y) : y[i];
    }
}

tn_status tn_conv_reference_run(const tn_call *call) {
    tn_conv_role role = ((const tn_conv_params *)call->params)->role;
    tn_widened wide;
    tn_reference_widen_to_doubles(call, &wide);
    accumulate(&wide.call);
    if (role == TN_CONV_FORWARD || role == TN_CONV_TRANSPOSE) {
        finish(&wide.call, call->outputs[0].dtype == TN_I8);
    }
    tn_reference_narrow(call, &wide);
    return TN_OK;
}
