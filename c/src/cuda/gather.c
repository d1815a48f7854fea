/* The gathers, and the scatters that have no reduction. */
#include "ops/gather.h"

#include "cuda/algorithms.h"
#include "cuda/copy.h"
#include "ops/checks.h"
#include "ops/registry.h"

#include <string.h>

typedef enum index_kind {
    PICKS_SLICES,   /* along one axis */
    PICKS_ELEMENTS, /* likewise, at its own position on the other axes */
    HAS_COMPONENTS  /* one for each of several axes */
} index_kind;

/* How the indices, which are the second input, pair the elements of `picked` with some of `data`.
 */
typedef struct indexing {
    index_kind kind;
    int axis; /* the first of the data's that an index runs along */
    const tn_tensor_desc *picked;
    const tn_tensor_desc *data;
} indexing;

static void copy_strides(tn_tensor_desc *to, int start, const tn_tensor_desc *from, int begin,
                         int end) {
    for (int axis = begin; axis < end; axis++) {
        to->strides[start + axis - begin] = from->strides[axis];
    }
}

/* Gives the data and the indices, in views[1] and views[2], a stride along each picked axis. */
static void spread(const indexing *how, const tn_tensor_desc *indices, tn_tensor_desc *views,
                   tn_cuda_gather_arguments *arguments) {
    const tn_tensor_desc *x = how->data;
    int axis = how->axis;
    copy_strides(&views[1], 0, x, 0, axis);
    if (how->kind == HAS_COMPONENTS) {
        int last = indices->rank - 1;
        arguments->components = (int)indices->shape[last];
        arguments->component_stride = indices->strides[last];
        copy_strides(&views[1], last, x, axis + arguments->components, x->rank);
        copy_strides(&views[2], 0, indices, 0, last);
    } else {
        bool by_element = how->kind == PICKS_ELEMENTS;
        arguments->components = 1;
        copy_strides(&views[1], axis + (by_element ? 1 : indices->rank), x, axis + 1, x->rank);
        copy_strides(&views[2], by_element ? 0 : axis, indices, 0, indices->rank);
    }
    for (int i = 0; i < arguments->components; i++) {
        arguments->sizes[i] = x->shape[axis + i];
        arguments->strides[i] = x->strides[axis + i];
    }
}

/* Where whole rows are picked, makes an element of each vector of a row. Returns its size. */
static size_t widen_elements(const tn_cuda_walk *walk, tn_cuda_gather_arguments *arguments,
                             size_t size) {
    int lanes = TN_CUDA_VECTOR_BYTES >> __builtin_ctzll(size);
    bool possible = walk->operands[0].strides[0] == 1 && walk->operands[1].strides[0] == 1 &&
                    walk->operands[2].strides[0] == 0 &&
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

static tn_status launch(const tn_call *call, indexing how, tn_cuda_indexing action) {
    const tn_cuda_session *session = call->session;
    const tn_tensor_desc *indices = &call->inputs[1];
    tn_cuda_gather_arguments arguments = {
        .fault = session->fault, .action = action, .claims = call->workspace};
    tn_tensor_desc views[] = {*how.picked, {.data = how.data->data}, {.data = indices->data}};
    spread(&how, indices, views, &arguments);
    tn_tensor_desc logical = *how.picked;
    tn_desc_set_contiguous(&logical);
    tn_cuda_walk walk = {&arguments.axes, arguments.operands, 3};
    tn_cuda_walk_tensors(&walk, views, &logical, ~0U, 1);
    size_t size = widen_elements(&walk, &arguments, tn_dtype_size(how.data->dtype));

    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_cuda_type_of_size(size));
    tn_cuda_define_text(&source, "INDEX", tn_dtype_name(indices->dtype));
    return tn_cuda_launch(&session->queue, &source, "gather.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

static tn_status run_gather(const tn_call *call) {
    const tn_gather_params *params = call->params;
    indexing how = {HAS_COMPONENTS, (int)params->batch_dims, &call->outputs[0], &call->inputs[0]};
    if (!tn_node_is(call->node, "GatherND")) {
        how.kind = tn_node_is(call->node, "Gather") ? PICKS_SLICES : PICKS_ELEMENTS;
        how.axis = tn_valid_axis(params->axis, how.data->rank);
    }
    return launch(call, how, TN_CUDA_GATHER);
}

const tn_algorithm tn_cuda_gather_algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_STRIDED, .run = run_gather},
    {0},
};

/* A reduction's result depends on the order of its updates, which a GPU does not keep. */
static bool scatter_usable(const tn_call *call) {
    return strcmp(tn_node_string(call->node, "reduction", "none"), "none") == 0 &&
           tn_desc_count(&call->inputs[2]) <= UINT32_MAX;
}

static tn_status prepare_scatter(tn_call *call) {
    call->workspace_size = (size_t)tn_desc_count(&call->outputs[0]) * sizeof(uint32_t);
    return TN_OK;
}

static tn_status run_scatter(const tn_call *call) {
    indexing how = {HAS_COMPONENTS, 0, &call->inputs[2], &call->outputs[0]};
    if (!tn_node_is(call->node, "ScatterND")) {
        how.kind = PICKS_ELEMENTS;
        how.axis = tn_valid_axis(tn_node_int(call->node, "axis", 0), how.data->rank);
    }
    TN_TRY(tn_cuda_copy(tn_cuda_queue_of(call), how.data, &call->inputs[0]));
    if (tn_desc_count(how.picked) == 0) {
        return TN_OK;
    }
    TN_TRY(launch(call, how, TN_CUDA_CLEAR_CLAIMS));
    TN_TRY(launch(call, how, TN_CUDA_CLAIM));
    return launch(call, how, TN_CUDA_SCATTER);
}

const tn_algorithm tn_cuda_scatter_algorithms[] = {
    {.name = "claims",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = scatter_usable,
     .prepare = prepare_scatter,
     .run = run_scatter},
    {0},
};
