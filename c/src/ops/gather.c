/* Gather, GatherElements and GatherND. An index that is out of range fails the run. */
#include "ops/gather.h"

#include "kernels/gather.h"
#include "ops/checks.h"

#include <inttypes.h>

static tn_status parse(const tn_node *node, void *params) {
    *(tn_gather_params *)params =
        (tn_gather_params){tn_node_int(node, "axis", 0), tn_node_int(node, "batch_dims", 0)};
    return TN_OK;
}

/* Appends the sizes of the axes from `begin` up to `end`, and gives the place after them. */
static int64_t *append_sizes(int64_t *sizes, const tn_tensor_desc *desc, int begin, int end) {
    for (int axis = begin; axis < end; axis++) {
        *sizes++ = desc->shape[axis];
    }
    return sizes;
}

tn_status tn_gather_shape(const tn_tensor_desc *x, const tn_tensor_desc *indices,
                          int64_t given_axis, tn_tensor_desc *y) {
    int axis = 0;
    TN_TRY(tn_normalize_axis(given_axis, x->rank, &axis));
    TN_TRY(tn_set_rank(y, x->rank - 1 + indices->rank));
    int64_t *sizes = append_sizes(y->shape, x, 0, axis);
    sizes = append_sizes(sizes, indices, 0, indices->rank);
    append_sizes(sizes, x, axis + 1, x->rank);
    return TN_OK;
}

static tn_status infer_gather(tn_call *call) {
    const tn_gather_params *params = call->params;
    return tn_gather_shape(&call->inputs[0], &call->inputs[1], params->axis, &call->outputs[0]);
}

tn_status tn_require_element_indices(const tn_call *call, int64_t along) {
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *indices = &call->inputs[1];
    int picked = 0;
    TN_TRY(tn_normalize_axis(along, x->rank, &picked));
    TN_TRY(tn_require_rank(call, 1, x->rank, x->rank));
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis != picked && x->shape[axis] != TN_UNKNOWN &&
            indices->shape[axis] > x->shape[axis]) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the indices have size %" PRId64
                           " on axis %d; expected at most the data's",
                           indices->shape[axis], axis);
        }
    }
    return TN_OK;
}

static tn_status infer_gather_elements(tn_call *call) {
    tn_copy_shape(&call->outputs[0], &call->inputs[1]);
    return tn_require_element_indices(call, ((const tn_gather_params *)call->params)->axis);
}

tn_status tn_picked_slices_shape(const tn_tensor_desc *x, const tn_tensor_desc *indices, int batch,
                                 tn_tensor_desc *picked) {
    int64_t length = indices->shape[indices->rank - 1];
    if (length == TN_UNKNOWN) {
        return TN_OK;
    }
    if (length > x->rank - batch) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "an index has %" PRId64 " coordinates; expected at most %d", length,
                       x->rank - batch);
    }
    TN_TRY(tn_set_rank(picked, indices->rank - 1 + x->rank - batch - length));
    int64_t *sizes = append_sizes(picked->shape, indices, 0, indices->rank - 1);
    append_sizes(sizes, x, batch + (int)length, x->rank);
    return TN_OK;
}

static tn_status infer_gather_nd(tn_call *call) {
    const tn_gather_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *indices = &call->inputs[1];
    if (params->batch_dims < 0 || params->batch_dims >= tn_min(x->rank, indices->rank)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "batch_dims is %" PRId64 "; expected 0 or more, and less than both ranks",
                       params->batch_dims);
    }
    int batch = (int)params->batch_dims;
    for (int axis = 0; axis < batch; axis++) {
        if (tn_sizes_differ(x->shape[axis], indices->shape[axis])) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the data and the indices differ on batch axis %d; expected one size",
                           axis);
        }
    }
    return tn_picked_slices_shape(x, indices, batch, &call->outputs[0]);
}

tn_status tn_refuse_index(int64_t index, int axis, int64_t size) {
    return TN_FAIL(TN_INVALID_ARGUMENT,
                   "index %" PRId64 " is out of range for axis %d, which has size %" PRId64, index,
                   axis, size);
}

tn_status tn_normalize_index(int64_t *index, int axis, int64_t size) {
    if (*index < -size || *index >= size) {
        return tn_refuse_index(*index, axis, size);
    }
    *index += *index < 0 ? size : 0;
    return TN_OK;
}

/* The indices are tuples with one coordinate for each of `length` axes, from job->axis on. */
static tn_status check_indices(const tn_gather_job *job, int length) {
    int64_t count = tn_desc_count(job->indices);
    for (int coordinate = 0; coordinate < length; coordinate++) {
        int axis = job->axis + coordinate;
        int64_t size = job->x->shape[axis];
        for (int64_t i = coordinate; i < count; i += length) {
            int64_t index = tn_read_index(job->indices, i);
            TN_TRY(tn_normalize_index(&index, axis, size));
        }
    }
    return TN_OK;
}

static tn_gather_job job_of(const tn_call *call, int64_t axis) {
    return (tn_gather_job){&call->inputs[0], &call->inputs[1], &call->outputs[0],
                           tn_valid_axis(axis, call->inputs[0].rank)};
}

static tn_status want_contiguous_indices(tn_call *call) {
    tn_desc_set_contiguous(&call->inputs[1]);
    return TN_OK;
}

static tn_status run_gather(const tn_call *call) {
    tn_gather_job job = job_of(call, ((const tn_gather_params *)call->params)->axis);
    TN_TRY(check_indices(&job, 1));
    tn_gather(call->threads, job);
    return TN_OK;
}

static tn_status run_gather_elements(const tn_call *call) {
    tn_gather_job job = job_of(call, ((const tn_gather_params *)call->params)->axis);
    if (tn_gather_elements(call->threads, job)) {
        return TN_OK;
    }
    TN_TRY(check_indices(&job, 1));
    return TN_FAIL(TN_INVALID_ARGUMENT, "the indices changed during the run");
}

static tn_status run_gather_nd(const tn_call *call) {
    tn_gather_job job = job_of(call, ((const tn_gather_params *)call->params)->batch_dims);
    TN_TRY(check_indices(&job, (int)job.indices->shape[job.indices->rank - 1]));
    tn_gather_nd(call->threads, job);
    return TN_OK;
}

static const tn_attribute_spec axis_attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT},
    {0},
};
static const tn_attribute_spec batch_attributes[] = {
    {.name = "batch_dims", .type = TN_ATTRIBUTE_INT, .first_opset = 12},
    {0},
};

static const tn_algorithm gather_algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = want_contiguous_indices,
     .run = run_gather},
    {0},
};
static const tn_algorithm gather_elements_algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = want_contiguous_indices,
     .run = run_gather_elements},
    {0},
};
static const tn_algorithm gather_nd_algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_NAIVE, .run = run_gather_nd},
    {0},
};

#define GATHERING(op_name)                                                                         \
    .name = (op_name), .min_inputs = 2, .max_inputs = 2, .params_size = sizeof(tn_gather_params),  \
    .parse = parse, .infer_types = tn_infer_data_and_indices

const tn_op tn_gather_ops[] = {
    {GATHERING("Gather"), .attributes = axis_attributes, .infer_shapes = infer_gather,
     .algorithms = gather_algorithms},
    {GATHERING("GatherElements"), .first_opset = 11, .attributes = axis_attributes,
     .infer_shapes = infer_gather_elements, .algorithms = gather_elements_algorithms},
    {GATHERING("GatherND"), .first_opset = 11, .attributes = batch_attributes,
     .infer_shapes = infer_gather_nd, .algorithms = gather_nd_algorithms},
    {0},
};
