/* NonZero: the indices of the elements that are not zero, in row-major order, one row per axis. */
#include "ops/checks.h"
#include "tensor/convert.h"

enum {
    BLOCK = 256
};

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = TN_I64;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_set_rank(&call->outputs[0], 2));
    call->outputs[0].shape[0] = call->inputs[0].rank;
    return TN_OK;
}

static void store_index(const tn_tensor_desc *x, int64_t position, const tn_tensor_desc *y,
                        int64_t column) {
    int64_t *indices = y->data;
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        indices[axis * y->shape[1] + column] = position % x->shape[axis];
        position /= x->shape[axis];
    }
}

/* Counts the elements that are not zero. If `y` is given, it stores as many as that has room for:
 * another thread of the caller may have changed `x` since they were counted. */
static int64_t scan(const tn_tensor_desc *x, const tn_tensor_desc *y) {
    int64_t count = tn_desc_count(x);
    int64_t found = 0;
    for (int64_t done = 0; done < count; done += BLOCK) {
        int64_t length = tn_min(BLOCK, count - done);
        uint8_t flags[BLOCK];
        tn_convert(TN_BOOL, flags, x->dtype, tn_desc_element(x, done), length);
        for (int64_t i = 0; i < length; i++) {
            if (y && flags[i] && found < y->shape[1]) {
                store_index(x, done + i, y, found);
            }
            found += flags[i] != 0;
        }
    }
    return found;
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor *y = call->results[0];
    TN_TRY(tn_tensor_resize(y, 2, (int64_t[]){x->rank, scan(x, NULL)}));
    scan(x, &y->desc);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "two_passes", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_non_zero_ops[] = {
    {.name = "NonZero",
     .first_opset = 9,
     .flags = TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
