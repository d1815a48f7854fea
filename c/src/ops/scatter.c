/* ScatterElements, Scatter, ScatterND and TensorScatter. Updates are applied in their row-major
 * order, so the last of several for one place wins. An index that is out of range fails the run. */
#include "kernels/scatter.h"
#include "ops/checks.h"
#include "ops/gather.h"
#include "tensor/relayout.h"

#include <inttypes.h>

enum {
    DATA = 0,
    INDICES = 1,
    UPDATES = 2,
    /* TensorScatter has them the other way round. */
    CACHE_UPDATES = 1,
    CACHE_STARTS = 2,

    BATCH = 256 /* the offsets that are worked out at a time */
};

typedef struct scatter_params {
    int64_t axis;
    tn_scatter_reduction reduction;
    bool circular;
} scatter_params;

static tn_status parse(const tn_node *node, void *memory) {
    static const char *const names[] = {"none", "add", "mul", "max", "min", NULL};
    scatter_params *params = memory;
    int reduction = 0;
    TN_TRY(tn_read_choice(node, "reduction", names, &reduction));
    params->reduction = (tn_scatter_reduction)reduction;
    params->axis = tn_node_int(node, "axis", 0);
    return TN_OK;
}

static tn_status infer_types_with(tn_call *call, size_t indices, size_t updates) {
    call->outputs[0].dtype = call->inputs[DATA].dtype;
    TN_TRY(tn_require_type(call, indices, TN_INDEX_TYPES));
    return tn_require_type(call, updates, TN_TYPE(call->inputs[DATA].dtype));
}

static tn_status infer_types(tn_call *call) {
    return infer_types_with(call, INDICES, UPDATES);
}

static tn_status infer_elements(tn_call *call) {
    TN_TRY(tn_require_element_indices(call, ((const scatter_params *)call->params)->axis));
    TN_TRY(tn_require_shape("'updates'", &call->inputs[UPDATES], &call->inputs[INDICES]));
    return tn_infer_same_shape(call);
}

static tn_status infer_nd(tn_call *call) {
    const tn_tensor_desc *indices = &call->inputs[INDICES];
    tn_tensor_desc expected = {.rank = TN_UNKNOWN};
    TN_TRY(tn_require_rank(call, DATA, 1, TN_MAX_RANK));
    TN_TRY(tn_require_rank(call, INDICES, 1, TN_MAX_RANK));
    TN_TRY(tn_picked_slices_shape(&call->inputs[DATA], indices, 0, &expected));
    if (expected.rank != TN_UNKNOWN) {
        TN_TRY(tn_require_shape("'updates'", &call->inputs[UPDATES], &expected));
    }
    return tn_infer_same_shape(call);
}

/* Only the data, which is copied anyway, may have any strides. */
static tn_status prepare(tn_call *call) {
    for (size_t i = DATA + 1; i < call->input_count; i++) {
        tn_desc_set_contiguous(&call->inputs[i]);
    }
    return TN_OK;
}

/* Adds to each offset the place on `axis` that an index names. The indices are `step` apart. */
static tn_status add_places(const tn_call *call, int axis, int64_t first, int64_t step,
                            int64_t *restrict offsets, int64_t count) {
    const tn_tensor_desc *indices = &call->inputs[INDICES];
    int64_t size = call->outputs[0].shape[axis];
    int64_t stride = tn_desc_extent(&call->outputs[0], axis + 1, call->outputs[0].rank);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = tn_read_index(indices, first + i * step);
        int64_t place = index < 0 ? index + size : index;
        if ((uint64_t)place >= (uint64_t)size) {
            return tn_refuse_index(index, axis, size);
        }
        offsets[i] += place * stride;
    }
    return TN_OK;
}

static tn_status run_elements(const tn_call *call) {
    const scatter_params *params = call->params;
    const tn_tensor_desc *y = &call->outputs[0];
    int axis = tn_valid_axis(params->axis, y->rank);
    int last = y->rank - 1;
    /* Where each update would go if its index were zero. */
    tn_tensor_desc base = call->inputs[INDICES];
    memcpy(base.strides, y->strides, sizeof base.strides);
    base.strides[axis] = 0;
    tn_relayout(call->threads, y, &call->inputs[DATA]);
    for (int64_t done = 0, total = tn_desc_count(&base); done < total; done += BATCH) {
        int64_t offsets[BATCH];
        int64_t count = tn_min(BATCH, total - done);
        for (int64_t i = 0; i < count;) {
            int64_t offset = tn_desc_offset(&base, 0, base.rank, done + i);
            int64_t end = tn_min(count, i + base.shape[last] - (done + i) % base.shape[last]);
            for (; i < end; i++, offset += base.strides[last]) {
                offsets[i] = offset;
            }
        }
        TN_TRY(add_places(call, axis, done, 1, offsets, count));
        tn_scatter(params->reduction, y, offsets, tn_desc_element(&call->inputs[UPDATES], done),
                   count, 1);
    }
    return TN_OK;
}

static tn_status run_nd(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_tensor_desc *indices = &call->inputs[INDICES];
    int length = (int)indices->shape[indices->rank - 1];
    int64_t total = tn_desc_extent(indices, 0, indices->rank - 1);
    int64_t slice = tn_desc_extent(y, length, y->rank);
    tn_relayout(call->threads, y, &call->inputs[DATA]);
    for (int64_t done = 0; done < total; done += BATCH) {
        int64_t offsets[BATCH] = {0};
        int64_t count = tn_min(BATCH, total - done);
        for (int axis = 0; axis < length; axis++) {
            TN_TRY(add_places(call, axis, done * length + axis, length, offsets, count));
        }
        tn_scatter(((const scatter_params *)call->params)->reduction, y, offsets,
                   tn_desc_element(&call->inputs[UPDATES], done * slice), count, slice);
    }
    return TN_OK;
}

static tn_status parse_cache(const tn_node *node, void *params) {
    static const char *const modes[] = {"linear", "circular", NULL};
    int mode = 0;
    TN_TRY(tn_read_choice(node, "mode", modes, &mode));
    *(scatter_params *)params =
        (scatter_params){.axis = tn_node_int(node, "axis", -2), .circular = mode == 1};
    return TN_OK;
}

static tn_status infer_cache_types(tn_call *call) {
    return infer_types_with(call, CACHE_STARTS, CACHE_UPDATES);
}

static tn_status infer_cache(tn_call *call) {
    const tn_tensor_desc *updates = &call->inputs[CACHE_UPDATES];
    tn_tensor_desc expected = call->inputs[DATA];
    int axis = 0;
    TN_TRY(tn_normalize_axis(((const scatter_params *)call->params)->axis, expected.rank, &axis));
    if (axis == 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "'axis' names the batch axis; expected a later one");
    }
    int64_t room = expected.shape[axis];
    expected.shape[axis] = TN_UNKNOWN;
    TN_TRY(tn_require_shape("'update'", updates, &expected));
    if (room != TN_UNKNOWN && updates->shape[axis] > room) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "'update' has %" PRId64 " positions; expected at most the cache's %" PRId64,
                       updates->shape[axis], room);
    }
    if (tn_call_has_input(call, CACHE_STARTS)) {
        expected.rank = 1;
        TN_TRY(tn_require_shape("'write_indices'", &call->inputs[CACHE_STARTS], &expected));
    }
    return tn_infer_same_shape(call);
}

static tn_status run_cache(const tn_call *call) {
    const scatter_params *params = call->params;
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_tensor_desc *updates = &call->inputs[CACHE_UPDATES];
    int axis = tn_valid_axis(params->axis, y->rank);
    int64_t room = y->shape[axis];
    int64_t length = updates->shape[axis];
    int64_t per_sample = tn_desc_extent(y, 1, axis);
    int64_t bytes = tn_desc_extent(y, axis + 1, y->rank) * (int64_t)tn_dtype_size(y->dtype);
    tn_relayout(call->threads, y, &call->inputs[DATA]);
    for (int64_t row = 0; length > 0 && row < y->shape[0] * per_sample; row++) {
        int64_t start = tn_call_has_input(call, CACHE_STARTS)
                            ? tn_read_index(&call->inputs[CACHE_STARTS], row / per_sample)
                            : 0;
        if (params->circular) {
            start = (start % room + room) % room;
        } else if (start < 0 || start > room - length) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "write index %" PRId64 " is out of range; expected 0 to %" PRId64, start,
                           room - length);
        }
        char *to = (char *)y->data + row * room * bytes;
        const char *from = (const char *)updates->data + row * length * bytes;
        int64_t before_end = tn_min(length, room - start);
        memcpy(to + start * bytes, from, (size_t)(before_end * bytes));
        memcpy(to, from + before_end * bytes, (size_t)((length - before_end) * bytes));
    }
    return TN_OK;
}

/* ScatterND has all but the first. */
static const tn_attribute_spec attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT},
    {.name = "reduction", .type = TN_ATTRIBUTE_STRING, .first_opset = 16},
    {0},
};
static const tn_attribute_spec cache_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT},
    {.name = "mode", .type = TN_ATTRIBUTE_STRING},
    {0},
};

#define SCATTERING(op_name, since, infer, run_hook)                                                \
    .name = (op_name), .first_opset = (since), .max_inputs = 3,                                    \
    .params_size = sizeof(scatter_params), .infer_shapes = (infer),                                \
    .algorithms = (const tn_algorithm[]) {                                                         \
        {.name = "copy",                                                                           \
         .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,                                       \
         .prepare = prepare,                                                                       \
         .run = (run_hook)},                                                                       \
            {0}                                                                                    \
    }
#define WITH_INDICES .min_inputs = 3, .parse = parse, .infer_types = infer_types

const tn_op tn_scatter_ops[] = {
    {SCATTERING("Scatter", 9, infer_elements, run_elements), WITH_INDICES,
     .attributes = attributes},
    {SCATTERING("ScatterElements", 11, infer_elements, run_elements), WITH_INDICES,
     .attributes = attributes},
    {SCATTERING("ScatterND", 11, infer_nd, run_nd), WITH_INDICES, .attributes = attributes + 1},
    {SCATTERING("TensorScatter", 24, infer_cache, run_cache), .min_inputs = 2, .parse = parse_cache,
     .infer_types = infer_cache_types, .attributes = cache_attributes},
    {0},
};
