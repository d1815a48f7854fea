/* Operators that move elements without computing on them. */
#include "cuda/algorithms.h"
#include "cuda/copy.h"
#include "ops/checks.h"
#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/registry.h"
#include "tensor/indexing.h"

static tn_status run_concat(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    int axis = tn_valid_axis(((const tn_concat_params *)call->params)->axis, y->rank);
    int64_t start = 0;
    for (size_t i = 0; i < call->input_count; i++) {
        const tn_tensor_desc *x = tn_cuda_input(call, i);
        if (x && x->shape[axis] > 0) {
            tn_tensor_desc part = *y;
            tn_desc_narrow(&part, axis, start, x->shape[axis]);
            TN_TRY(tn_cuda_copy(tn_cuda_queue_of(call), &part, x));
            start += x->shape[axis];
        }
    }
    return TN_OK;
}

const tn_algorithm tn_cuda_concat_algorithms[] = {
    {.name = "copies",
     .flags = TN_ALGORITHM_STRIDED,
     .prepare = tn_concat_choose_layout,
     .run = run_concat},
    {0},
};

static void copy_strides(tn_tensor_desc *to, int start, const tn_tensor_desc *from, int begin,
                         int end) {
    for (int axis = begin; axis < end; axis++) {
        to->strides[start + axis - begin] = from->strides[axis];
    }
}

/* Gives the data and the indices, in views[1] and views[2], a stride along each axis of the output.
 * Returns the first of the data's axes that an index runs along. */
static int spread_gather(const tn_call *call, tn_tensor_desc *views,
                         tn_cuda_gather_arguments *arguments) {
    const tn_gather_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *indices = &call->inputs[1];
    if (tn_node_is(call->node, "GatherND")) {
        int batch = (int)params->batch_dims;
        int last = indices->rank - 1;
        arguments->components = (int)indices->shape[last];
        arguments->component_stride = indices->strides[last];
        copy_strides(&views[1], 0, x, 0, batch);
        copy_strides(&views[1], last, x, batch + arguments->components, x->rank);
        copy_strides(&views[2], 0, indices, 0, last);
        return batch;
    }
    int axis = tn_valid_axis(params->axis, x->rank);
    bool by_element = tn_node_is(call->node, "GatherElements");
    arguments->components = 1;
    copy_strides(&views[1], 0, x, 0, axis);
    copy_strides(&views[1], axis + (by_element ? 1 : indices->rank), x, axis + 1, x->rank);
    copy_strides(&views[2], by_element ? 0 : axis, indices, 0, indices->rank);
    return axis;
}

/* Where whole rows are gathered, makes an element of each vector of a row. Returns its size. */
static size_t widen_elements(const tn_cuda_walk *walk, tn_cuda_gather_arguments *arguments,
                             size_t size) {
    int lanes = TN_CUDA_VECTOR_BYTES >> __builtin_ctzll(size);
    bool possible = walk->operands[1].strides[0] == 1 && walk->operands[2].strides[0] == 0 &&
                    tn_cuda_walk_has_lanes(walk, 0, size, lanes) &&
                    tn_cuda_walk_has_lanes(walk, 1, size, lanes);
    for (int i = 0; i < arguments->components; i++) {
        possible &= arguments->strides[i] % lanes == 0;
    }
    if (!possible) {
        return size;
    }
    tn_cuda_walk_coarsen(walk, 0, lanes);
    for (int axis = 0; axis < TN_CUDA_AXES; axis++) {
        walk->operands[0].strides[axis] /= lanes;
        walk->operands[1].strides[axis] /= lanes;
        arguments->strides[axis] /= lanes;
    }
    return TN_CUDA_VECTOR_BYTES;
}

static tn_status run_gather(const tn_call *call) {
    const tn_cuda_session *session = call->session;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *y = &call->outputs[0];
    tn_cuda_gather_arguments arguments = {.fault = session->fault};
    tn_tensor_desc views[] = {*y, {.data = x->data}, {.data = call->inputs[1].data}};
    int first = spread_gather(call, views, &arguments);
    for (int i = 0; i < arguments.components; i++) {
        arguments.sizes[i] = x->shape[first + i];
        arguments.strides[i] = x->strides[first + i];
    }
    tn_cuda_walk walk = {&arguments.axes, arguments.operands, 3};
    tn_cuda_walk_tensors(&walk, views, y, ~0U, 1);
    size_t size = widen_elements(&walk, &arguments, tn_dtype_size(x->dtype));

    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_cuda_type_of_size(size));
    tn_cuda_define_text(&source, "INDEX", tn_dtype_name(call->inputs[1].dtype));
    return tn_cuda_launch(&session->queue, &source, "gather.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

const tn_algorithm tn_cuda_gather_algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_STRIDED, .run = run_gather},
    {0},
};
