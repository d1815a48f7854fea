#include "ops/elementwise.h"
#include "tensor/iterate.h"

#include <string.h>

enum {
    Y,
    CONDITION,
    IF_TRUE,
    IF_FALSE,
    OPERANDS
};

#define GRAIN 16384

static tn_status infer_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_TYPE(TN_BOOL)));
    call->outputs[0].dtype = call->inputs[1].dtype;
    return tn_require_same_type(call, 1, 3);
}

static tn_status prepare(tn_call *call) {
    tn_elementwise_order_output(call);
    const tn_tensor_desc *operands[] = {&call->outputs[0], &call->inputs[0], &call->inputs[1],
                                        &call->inputs[2]};
    tn_iteration_init(call->state, operands, OPERANDS);
    return TN_OK;
}

/* With no branch, since conditions are hard to predict. Callers pass constants where they can, so
 * that the compiler makes vector loops. */
static inline __attribute__((always_inline)) void select_items(char *const *data, int64_t size,
                                                               int64_t condition_step,
                                                               int64_t true_step,
                                                               int64_t false_step, int64_t length) {
    char *restrict y = data[Y];
    const char *condition = data[CONDITION];
    const char *if_true = data[IF_TRUE];
    const char *if_false = data[IF_FALSE];
    int64_t word = tn_min(size, sizeof(uint32_t));
    for (int64_t i = 0; i < length; i++) {
        uint32_t mask = condition[i * condition_step] ? UINT32_MAX : 0;
        for (int64_t part = 0; part < size; part += word) {
            uint32_t a = 0;
            uint32_t b = 0;
            memcpy(&a, if_true + i * true_step + part, (size_t)word);
            memcpy(&b, if_false + i * false_step + part, (size_t)word);
            uint32_t chosen = (a & mask) | (b & ~mask);
            memcpy(y + i * size + part, &chosen, (size_t)word);
        }
    }
}

static void select_run(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    (void)argument;
    int64_t condition = steps[CONDITION];
    int64_t a = steps[IF_TRUE];
    int64_t b = steps[IF_FALSE];
    if (steps[Y] == 1) {
        select_items(data, 1, condition, a, b, length);
    } else if (steps[Y] == 2) {
        select_items(data, 2, condition, a, b, length);
    } else if (steps[Y] == 8) {
        select_items(data, 8, condition, a, b, length);
    } else if (condition == 1 && a == 4 && b == 4) {
        select_items(data, 4, 1, 4, 4, length);
    } else if (condition == 1 && a == 0 && b == 4) {
        select_items(data, 4, 1, 0, 4, length);
    } else if (condition == 1 && a == 4 && b == 0) {
        select_items(data, 4, 1, 4, 0, length);
    } else {
        select_items(data, 4, condition, a, b, length);
    }
}

static tn_status run(const tn_call *call) {
    void *data[] = {call->outputs[0].data, call->inputs[0].data, call->inputs[1].data,
                    call->inputs[2].data};
    tn_iterate(call->threads, call->state, data, GRAIN, select_run, NULL);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_iteration),
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_where_ops[] = {
    {.name = "Where",
     .first_opset = 9,
     .flags = TN_OP_ELEMENTWISE,
     .min_inputs = 3,
     .max_inputs = 3,
     .infer_types = infer_types,
     .infer_shapes = tn_infer_broadcast_shape,
     .algorithms = algorithms},
    {0},
};
