/* Resize and Upsample, by the CPU's own taps. */
#include "cuda/algorithms.h"
#include "device/registry.h"
#include "graph/constant.h"
#include "ops/resize_taps.h"

typedef struct resizing {
    tn_cuda_resize_arguments arguments;
    int resized;
    tn_tensor *tables[TN_CUDA_RESIZED_AXES];
} resizing;

static bool usable(const tn_call *call) {
    const tn_resize_params *params = call->params;
    tn_resize_axis axes[TN_MAX_RANK];
    tn_resize_call_axes(call, axes);
    int resized = 0;
    for (int axis = 0; axis < call->inputs[0].rank; axis++) {
        resized += !tn_resize_keeps_axis(&axes[axis]);
    }
    return resized <= TN_CUDA_RESIZED_AXES && params->coordinates != TN_TF_CROP_AND_RESIZE &&
           (params->mode == TN_RESIZE_NEAREST || tn_computes_in_f32(call->inputs[0].dtype));
}

/* Gives each position of an axis the same room in a table on the GPU. */
static tn_status upload_taps(const tn_call *call, const tn_resize_axis *axis, int64_t stride,
                             tn_tensor **table, int *most) {
    int64_t room = tn_resize_most_taps(call->params, axis);
    if (room > INT32_MAX) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "one result would blend too many elements");
    }
    tn_term *terms = tn_region_allocate(call->region, (size_t)room, sizeof *terms);
    tn_cuda_tap *rows =
        terms ? tn_allocate_zeroed((size_t)axis->output, (size_t)room * sizeof *rows) : NULL;
    if (!rows) {
        return TN_OUT_OF_MEMORY;
    }
    int64_t count = 0;
    for (int64_t position = 0; position < axis->output; position++) {
        int64_t starts[2];
        tn_resize_find_taps(call->params, axis, position, 1, stride,
                            (tn_resize_taps){terms, starts});
        for (int64_t i = 0; i < room; i++) {
            rows[count++] = i < starts[1] ? (tn_cuda_tap){terms[i].offset, (float)terms[i].weight}
                                          : (tn_cuda_tap){-1, 0};
        }
    }
    *most = (int)room;
    tn_tensor_desc bytes = tn_desc_of_bytes(TN_HOST, rows, (size_t)count * sizeof *rows);
    tn_status status = tn_upload(&bytes, call->outputs[0].device, table);
    tn_free(rows);
    return status;
}

static tn_status prepare(tn_call *call) {
    resizing *state = call->state;
    tn_cuda_resize_arguments *arguments = &state->arguments;
    tn_tensor_desc *x = &call->inputs[0];
    tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc given = *x;
    tn_desc_set_dense_like(x, &given);
    tn_desc_set_dense_like(y, &given);
    tn_resize_axis axes[TN_MAX_RANK];
    tn_resize_call_axes(call, axes);
    tn_tensor_desc views[2 + TN_CUDA_RESIZED_AXES] = {*y, *x};
    for (int axis = 0; axis < x->rank; axis++) {
        if (!tn_resize_keeps_axis(&axes[axis])) {
            int i = state->resized++;
            TN_TRY(upload_taps(call, &axes[axis], x->strides[axis], &state->tables[i],
                               &arguments->most_taps[i]));
            views[1].strides[axis] = 0;
            views[2 + i].strides[axis] = arguments->most_taps[i];
            views[2 + i].data = state->tables[i]->desc.data;
        }
    }
    tn_cuda_walk walk = {&arguments->axes, arguments->operands, 2 + state->resized};
    tn_cuda_walk_tensors(&walk, views, y, ~0U, 1);
    return TN_OK;
}

/* The input is dense. So if its first axis is kept and comes in fours, all taps are aligned too. */
static bool has_lanes(const tn_cuda_walk *walk, size_t size) {
    return size <= 4 && walk->operands[1].strides[0] == 1 &&
           tn_cuda_walk_has_lanes(walk, 0, size, 4) && tn_cuda_walk_has_lanes(walk, 1, size, 4);
}

static tn_status run(const tn_call *call) {
    const resizing *state = call->state;
    tn_dtype dtype = call->inputs[0].dtype;
    bool nearest = ((const tn_resize_params *)call->params)->mode == TN_RESIZE_NEAREST;
    tn_cuda_resize_arguments arguments = state->arguments;
    arguments.operands[0].data = call->outputs[0].data;
    arguments.operands[1].data = call->inputs[0].data;
    tn_cuda_walk walk = {&arguments.axes, arguments.operands, 2 + state->resized};
    int lanes = has_lanes(&walk, tn_dtype_size(dtype)) ? 4 : 1;
    tn_cuda_walk_coarsen(&walk, 0, lanes);
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE",
                        nearest ? tn_cuda_type_of_size(tn_dtype_size(dtype))
                                : tn_dtype_name(dtype));
    tn_cuda_define(&source, "NEAREST", nearest);
    tn_cuda_define(&source, "RESIZED", state->resized);
    tn_cuda_define(&source, "RANK", arguments.axes.rank);
    tn_cuda_define(&source, "LANES", lanes);
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "resize.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

static void release(void *state, void *session) {
    (void)session;
    for (int i = 0; i < TN_CUDA_RESIZED_AXES; i++) {
        tn_tensor_release(((resizing *)state)->tables[i]);
    }
}

const tn_algorithm tn_cuda_resize_algorithms[] = {
    {.name = "taps",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(resizing),
     .usable = usable,
     .prepare = prepare,
     .run = run,
     .release = release},
    {0},
};
