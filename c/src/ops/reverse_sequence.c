/* ReverseSequence. Its parameter is the batch axis; the other of the first two is time. */
#include "ops/checks.h"

static tn_status parse(const tn_node *node, void *params) {
    int64_t *batch_axis = params;
    int64_t time_axis = 0;
    TN_TRY(tn_read_bounded(node, "batch_axis", 1, 0, 1, batch_axis));
    TN_TRY(tn_read_bounded(node, "time_axis", 0, 0, 1, &time_axis));
    if (time_axis == *batch_axis) {
        return TN_FAIL(TN_INVALID_MODEL, "'batch_axis' equals 'time_axis'; expected 0 and 1");
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
    int64_t batch = call->inputs[0].shape[*(const int64_t *)call->params];
    TN_TRY(tn_require_shape("'sequence_lens'", &call->inputs[1],
                            &(tn_tensor_desc){.rank = 1, .shape = {batch}}));
    return tn_infer_same_shape(call);
}

static tn_status run(const tn_call *call) {
    int64_t batch_axis = *(const int64_t *)call->params;
    const tn_tensor_desc *y = &call->outputs[0];
    int64_t steps = y->shape[1 - batch_axis];
    int64_t bytes = tn_desc_extent(y, 2, y->rank) * (int64_t)tn_dtype_size(y->dtype);
    int64_t step_bytes = batch_axis == 0 ? bytes : bytes * y->shape[1];
    for (int64_t sample = 0; sample < y->shape[batch_axis]; sample++) {
        int64_t length = tn_read_index(&call->inputs[1], sample);
        TN_TRY(tn_require_sequence_length(sample, length, steps));
        int64_t start = sample * (batch_axis == 0 ? bytes * steps : bytes);
        const char *from = (const char *)call->inputs[0].data + start;
        char *to = (char *)y->data + start;
        for (int64_t step = 0; step < steps; step++) {
            int64_t source = step < length ? length - 1 - step : step;
            tn_copy_block(to + step * step_bytes, from + source * step_bytes, (size_t)bytes);
        }
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "batch_axis", .type = TN_ATTRIBUTE_INT},
    {.name = "time_axis", .type = TN_ATTRIBUTE_INT},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_reverse_sequence_ops[] = {
    {.name = "ReverseSequence",
     .first_opset = 10,
     .min_inputs = 2,
     .max_inputs = 2,
     .attributes = attributes,
     .params_size = sizeof(int64_t),
     .parse = parse,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
