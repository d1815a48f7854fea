/* DynamicQuantizeLinear. An input with no range, which ONNX leaves open, gets the scale 1. */
#include "ops/quantize.h"
#include "ops/registry.h"

#include <math.h>

#define GRAIN 16384
/* Each thread's range is on a cache line of its own. */
#define RANGE_FLOATS 16

static tn_status infer_types(tn_call *call) {
    static const tn_dtype types[] = {TN_U8, TN_F32, TN_U8};
    for (size_t i = 0; i < call->output_count && i < sizeof types / sizeof *types; i++) {
        call->outputs[i].dtype = types[i];
    }
    return tn_require_type(call, 0, TN_TYPE(TN_F32));
}

static tn_status infer_shapes(tn_call *call) {
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    for (size_t i = 1; i < call->output_count; i++) {
        call->outputs[i].rank = 0;
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    call->workspace_size = call->threads->count * RANGE_FLOATS * sizeof(float);
    return tn_quantize_keep_order(call);
}

static void measure(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    tn_select_quantize_kernels()->widen_range((float *)call->workspace + thread * RANGE_FLOATS,
                                              (const float *)call->inputs[0].data + begin,
                                              end - begin);
}

tn_quantization tn_quantization_for_range(const float range[2]) {
    const float scale = range[0] == range[1] ? 1 : (range[1] - range[0]) / UINT8_MAX;
    return tn_quantization_of(TN_U8, scale,
                              (int32_t)rintf(fminf(fmaxf(-range[0] / scale, 0), UINT8_MAX)));
}

static tn_status run(const tn_call *call) {
    const int64_t floats = (int64_t)call->threads->count * RANGE_FLOATS;
    float range[2] = {0, 0};
    memset(call->workspace, 0, (size_t)floats * sizeof(float));
    tn_parallel_ranges(call->threads, tn_desc_count(&call->inputs[0]), GRAIN, measure,
                       (void *)call);
    tn_select_quantize_kernels()->widen_range(range, call->workspace, floats);

    const tn_quantization how = tn_quantization_for_range(range);
    if (tn_call_has_output(call, 1)) {
        *(float *)call->outputs[1].data = how.scale;
    }
    if (tn_call_has_output(call, 2)) {
        *(uint8_t *)call->outputs[2].data = (uint8_t)how.zero;
    }
    return tn_quantize_convert(call, how);
}

static const tn_algorithm algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_dynamic_quantize_ops[] = {
    {.name = "DynamicQuantizeLinear",
     .first_opset = 11,
     .min_inputs = 1,
     .max_inputs = 1,
     .max_outputs = 3,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
