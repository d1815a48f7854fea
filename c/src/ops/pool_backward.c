/* MaxPoolBackward and AveragePoolBackward: the gradient with respect to x, from (x, dy). */
#include "kernels/spread.h"
#include "ops/checks.h"
#include "ops/pool.h"
#include "ops/reference.h"
#include "ops/registry.h"
#include "ops/widened.h"

#include <math.h>

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status resolve(const tn_call *call, tn_window *window) {
    return tn_window_resolve(&((const tn_pool_params *)call->params)->window, &call->inputs[0],
                             NULL, window);
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_window window;
    tn_tensor_desc y = *x;
    TN_TRY(resolve(call, &window));
    tn_window_output_shape(&window, x, x->shape[1], &y);
    tn_copy_shape(&call->outputs[0], x);
    return tn_require_shape("dy", &call->inputs[1], &y);
}

static bool spread_usable(const tn_call *call) {
    const int64_t *kernel = ((const tn_pool_params *)call->params)->window.kernel;
    double taps = 1;
    for (int axis = 2; axis < call->inputs[0].rank; axis++) {
        taps *= (double)kernel[axis - 2];
    }
    return call->inputs[0].dtype == TN_F32 && taps <= TN_MAX_SPREAD_TAPS &&
           tn_desc_count(&call->inputs[1]) > 0;
}

static tn_status spread_prepare(tn_call *call) {
    const tn_pool_params *params = call->params;
    tn_spread *spread = call->state;
    *spread = (tn_spread){.kind = params->average ? TN_SPREAD_AVERAGE : TN_SPREAD_WINNERS,
                          .groups = 1,
                          .channels = call->inputs[0].shape[1],
                          .count_include_pad = params->count_include_pad};
    TN_TRY(resolve(call, &spread->window));
    tn_desc_set_channels_last(&call->inputs[1]);
    tn_desc_set_channels_last(&call->outputs[0]);
    if (params->average) {
        call->inputs[0].dtype = TN_DTYPE_UNDEFINED;
    } else {
        tn_desc_set_channels_last(&call->inputs[0]);
        call->workspace_size = tn_desc_bytes(&call->inputs[1]);
    }
    return TN_OK;
}

static tn_status spread_run(const tn_call *call) {
    tn_spread *spread = call->state;
    int64_t samples = call->outputs[0].shape[0];
    if (spread->kind == TN_SPREAD_WINNERS) {
        tn_pooling pooling = {
            .window = spread->window, .channels = spread->channels, .winners = true};
        tn_pool_run(call->threads, &pooling, call->workspace, call->inputs[0].data, samples);
    }
    spread->source = call->inputs[1].data;
    spread->second = call->workspace;
    spread->x = call->outputs[0].data;
    tn_spread_run(call->threads, spread, samples);
    return TN_OK;
}

/* Adds the gradient of one window's result to dx, which is a plane like x. */
static void spread_window(const tn_pool_params *params, const tn_window *window, int64_t position,
                          const double *x, double dy, double *dx) {
    tn_taps taps[TN_WINDOW_RANK];
    tn_window_all_taps(window, position, taps);
    int64_t winner = -1;
    for (int64_t tap = 0; tap < taps[0].count * taps[1].count * taps[2].count; tap++) {
        int64_t at[TN_WINDOW_RANK];
        int64_t source = tn_taps_source(window, taps, tap, at);
        if (params->average) {
            dx[source] += dy / tn_taps_divisor(taps, params->count_include_pad);
        } else if (winner < 0 || x[source] > x[winner] || (isnan(x[source]) && !isnan(x[winner]))) {
            winner = source;
        }
    }
    if (winner >= 0) {
        dx[winner] += dy;
    }
}

static tn_status naive_run(const tn_call *call) {
    tn_window window;
    tn_widened wide;
    TN_TRY(resolve(call, &window));
    tn_reference_widen_to_doubles(call, &wide);
    int64_t positions = tn_window_volume(window.output);
    for (int64_t i = 0, count = tn_desc_count(&wide.inputs[1]); i < count; i++) {
        int64_t plane = i / positions * tn_window_volume(window.input);
        spread_window(call->params, &window, i % positions, (double *)wide.inputs[0].data + plane,
                      ((double *)wide.inputs[1].data)[i], (double *)wide.output.data + plane);
    }
    tn_reference_narrow(call, &wide);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "spread",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_spread),
     .usable = spread_usable,
     .prepare = spread_prepare,
     .run = spread_run},
    TN_WIDENED_ALGORITHM,
    {.name = "naive",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = tn_reference_prepare,
     .run = naive_run},
    {0},
};

#define GRADIENT(op_name, average, own_attribute)                                                  \
    {.domain = "tenon",                                                                            \
     .name = (op_name),                                                                            \
     .min_inputs = 2,                                                                              \
     .max_inputs = 2,                                                                              \
     .attributes = (const tn_attribute_spec[]){TN_POOL_ATTRIBUTES(0, 0),                           \
                                               {own_attribute, TN_ATTRIBUTE_INT, false, 0, 0},     \
                                               {0}},                                               \
     .data = &(const bool){average},                                                               \
     .params_size = sizeof(tn_pool_params),                                                        \
     .parse = tn_pool_parse,                                                                       \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = algorithms}

const tn_op tn_pool_backward_ops[] = {
    GRADIENT("MaxPoolBackward", false, "storage_order"),
    GRADIENT("AveragePoolBackward", true, "count_include_pad"),
    {0},
};
