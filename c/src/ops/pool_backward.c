/* MaxPoolBackward and AveragePoolBackward: the gradient with respect to x, from (x, dy). */
#include "kernels/pool.h"
#include "ops/checks.h"
#include "ops/pool.h"
#include "ops/reference.h"
#include "ops/registry.h"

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
