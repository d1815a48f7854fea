#include "ops/pool.h"

#include "kernels/pool.h"
#include "ops/checks.h"
#include "ops/widened.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <inttypes.h>
#include <math.h>

/* The largest window for which the vector algorithm finds indices. */
#define MOST_INDEXED_TAPS 1024

tn_status tn_pool_parse(const tn_node *node, void *params) {
    tn_pool_params *pool = params;
    TN_TRY(tn_window_parse(node, &pool->window));
    if (pool->window.kernel[0] == 0) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "'kernel_shape' is empty; expected a size for each spatial axis");
    }
    int64_t order = tn_node_int(node, "storage_order", 0);
    if (order != 0 && order != 1) {
        return TN_FAIL(TN_INVALID_MODEL, "'storage_order' is %" PRId64 "; expected 0 or 1", order);
    }
    pool->average = *(const bool *)node->op->data;
    pool->count_include_pad = tn_node_int(node, "count_include_pad", 0) != 0;
    pool->column_major = order == 1;
    return TN_OK;
}

static tn_status parse_sum(const tn_node *node, void *params) {
    ((tn_pool_params *)params)->undivided = true;
    return tn_pool_parse(node, params);
}

static tn_status infer_types(tn_call *call) {
    const tn_pool_params *params = call->params;
    unsigned bytes = params->average ? 0 : TN_TYPE(TN_I8) | TN_TYPE(TN_U8);
    call->outputs[0].dtype = call->inputs[0].dtype;
    if (call->output_count > 1) {
        call->outputs[1].dtype = TN_I64;
    }
    return tn_require_type(call, 0, TN_FLOAT_TYPES | bytes);
}

tn_status tn_pool_infer_shapes(tn_call *call) {
    const tn_pool_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    tn_window window;
    TN_TRY(tn_window_resolve(&params->window, x, NULL, &window));
    for (size_t i = 0; i < call->output_count; i++) {
        tn_window_output_shape(&window, x, x->shape[1], &call->outputs[i]);
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    const tn_pool_params *params = call->params;
    tn_pooling *pooling = call->state;
    pooling->channels = call->inputs[0].shape[1];
    pooling->average = params->average;
    pooling->undivided = params->undivided;
    pooling->count_include_pad = params->count_include_pad;
    return tn_window_resolve(&params->window, &call->inputs[0], NULL, &pooling->window);
}

static bool vector_usable(const tn_call *call) {
    const int64_t *kernel = ((const tn_pool_params *)call->params)->window.kernel;
    double taps = (double)kernel[0] * (double)tn_max(kernel[1], 1) * (double)tn_max(kernel[2], 1);
    return call->inputs[0].dtype == TN_F32 && tn_desc_count(&call->inputs[0]) > 0 &&
           (!tn_call_has_output(call, 1) || taps <= MOST_INDEXED_TAPS);
}

static tn_status vector_prepare(tn_call *call) {
    tn_desc_set_channels_last(&call->inputs[0]);
    tn_desc_set_channels_last(&call->outputs[0]);
    if (tn_call_has_output(call, 1)) {
        tn_desc_set_channels_last(&call->outputs[1]);
        call->workspace_size = tn_desc_bytes(&call->outputs[0]);
    }
    return prepare(call);
}

/* Turns the numbers of the winning taps, which the workspace holds, into indices. */
static void index_pixels(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const tn_pooling *pooling = call->state;
    const tn_window *window = &pooling->window;
    const int64_t *sizes = window->input;
    const int64_t by_rows[] = {sizes[1] * sizes[2], sizes[2], 1};
    const int64_t by_columns[] = {1, sizes[0], sizes[0] * sizes[1]};
    const int64_t *steps =
        ((const tn_pool_params *)call->params)->column_major ? by_columns : by_rows;
    /* These wrap for taps far in the padding, which never win. */
    uint64_t shifts[MOST_INDEXED_TAPS] = {0};
    for (int64_t tap = 0; tap < tn_window_volume(window->kernel); tap++) {
        for (int64_t i = TN_WINDOW_RANK - 1, rest = tap; i >= 0; rest /= window->kernel[i--]) {
            shifts[tap] +=
                (uint64_t)(rest % window->kernel[i] * window->dilations[i]) * (uint64_t)steps[i];
        }
    }
    uint64_t plane = (uint64_t)tn_window_volume(sizes);
    for (int64_t pixel = begin; pixel < end; pixel++) {
        const float *winners = (const float *)call->workspace + pixel * pooling->channels;
        int64_t *indices = (int64_t *)call->outputs[1].data + pixel * pooling->channels;
        uint64_t corner = 0;
        int64_t rest = pixel;
        bool empty = false;
        for (int i = TN_WINDOW_RANK - 1; i >= 0; rest /= window->output[i--]) {
            int64_t at = rest % window->output[i];
            corner +=
                (uint64_t)(at * window->strides[i] - window->pads_begin[i]) * (uint64_t)steps[i];
            empty = empty || tn_window_taps(window, i, at).count == 0;
        }
        corner += (uint64_t)(rest * pooling->channels) * plane;
        for (int64_t c = 0; c < pooling->channels; c++, corner += plane) {
            indices[c] = empty ? -1 : (int64_t)(corner + shifts[(int)winners[c]]);
        }
    }
}

static tn_status vector_run(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    tn_pool_run(call->threads, call->state, y->data, call->inputs[0].data, y->shape[0]);
    if (tn_call_has_output(call, 1)) {
        tn_pooling search = *(const tn_pooling *)call->state;
        search.winners = true;
        tn_pool_run(call->threads, &search, call->workspace, call->inputs[0].data, y->shape[0]);
        tn_parallel_ranges(call->threads, tn_desc_count(y) / y->shape[1],
                           tn_ceil_div(16384, y->shape[1]), index_pixels, (void *)call);
    }
    return TN_OK;
}

/* Pools one window of the plane that starts at `start`, and gives the index of its maximum. */
static double pool_window(const tn_call *call, int64_t start, const tn_taps *taps, int64_t *index) {
    const tn_pool_params *params = call->params;
    const tn_window *window = &((const tn_pooling *)call->state)->window;
    const tn_tensor_desc *x = &call->inputs[0];
    const int64_t *sizes = window->input;
    double result = params->average ? 0 : -INFINITY;
    *index = -1;
    for (int64_t tap = 0; tap < taps[0].count * taps[1].count * taps[2].count; tap++) {
        int64_t at[TN_WINDOW_RANK];
        int64_t position = start + tn_taps_source(window, taps, tap, at);
        double value = 0;
        tn_convert(TN_F64, &value, x->dtype, tn_desc_element(x, position), 1);
        if (params->average) {
            result += value;
        } else if (tap == 0 || value > result || (isnan(value) && !isnan(result))) {
            result = value;
            *index = params->column_major ? start + (at[2] * sizes[1] + at[1]) * sizes[0] + at[0]
                                          : position;
        }
    }
    return params->average && !params->undivided
               ? result / tn_taps_divisor(taps, params->count_include_pad)
               : result;
}

static void pool_elements(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const tn_window *window = &((const tn_pooling *)call->state)->window;
    const tn_tensor_desc *y = &call->outputs[0];
    for (int64_t i = begin; i < end; i++) {
        tn_taps taps[TN_WINDOW_RANK];
        int64_t positions = tn_window_volume(window->output);
        tn_window_all_taps(window, i % positions, taps);
        int64_t index = 0;
        double result =
            pool_window(call, i / positions * tn_window_volume(window->input), taps, &index);
        tn_convert(y->dtype, tn_desc_element(y, i), TN_F64, &result, 1);
        if (tn_call_has_output(call, 1)) {
            ((int64_t *)call->outputs[1].data)[i] = index;
        }
    }
}

static tn_status naive_run(const tn_call *call) {
    tn_parallel_ranges(call->threads, tn_desc_count(&call->outputs[0]), 512, pool_elements,
                       (void *)call);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "planar",
     .usable = tn_planar_pool_usable,
     .preferred = tn_planar_pool_preferred,
     .prepare = tn_planar_pool_prepare,
     .run = tn_planar_pool_run},
    {.name = "channels_last",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_pooling),
     .usable = vector_usable,
     .prepare = vector_prepare,
     .run = vector_run},
    {.name = "bytes",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_pooling),
     .usable = tn_pool_bytes_usable,
     .prepare = vector_prepare,
     .run = tn_pool_bytes_run},
    TN_WIDENED_ALGORITHM,
    {.name = "naive",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_pooling),
     .prepare = prepare,
     .run = naive_run},
    {0},
};

static const tn_attribute_spec max_attributes[] = {
    TN_POOL_ATTRIBUTES(10, 10),
    {"storage_order", TN_ATTRIBUTE_INT, false, 8, 0},
    {0},
};

static const tn_attribute_spec average_attributes[] = {
    TN_POOL_ATTRIBUTES(10, 19),
    {"count_include_pad", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

#define POOL(op_name, average, outputs, specs)                                                     \
    {.name = (op_name),                                                                            \
     .min_inputs = 1,                                                                              \
     .max_inputs = 1,                                                                              \
     .max_outputs = (outputs),                                                                     \
     .attributes = (specs),                                                                        \
     .data = &(const bool){average},                                                               \
     .params_size = sizeof(tn_pool_params),                                                        \
     .parse = tn_pool_parse,                                                                       \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = tn_pool_infer_shapes,                                                         \
     .algorithms = algorithms}

const tn_op tn_sum_pool_op = {.name = "SumPool",
                              .flags = TN_OP_INTERNAL | TN_OP_ANY_ATTRIBUTES,
                              .min_inputs = 1,
                              .max_inputs = 1,
                              .data = &(const bool){true},
                              .params_size = sizeof(tn_pool_params),
                              .parse = parse_sum,
                              .infer_shapes = tn_pool_infer_shapes,
                              .algorithms = algorithms};

const tn_op tn_pool_ops[] = {
    POOL("MaxPool", false, 2, max_attributes),
    POOL("AveragePool", true, 1, average_attributes),
    {0},
};
